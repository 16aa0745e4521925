"""The key to the colours and markers of painted cells."""

from typing import TYPE_CHECKING, Any

from scmrec.pl._canvas import PLAIN, add_legend
from scmrec.pl._paint import Paint

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def explain(ax: "Axes", colors: Paint, marks: dict[str, str], color: str | None) -> None:
    """Add a legend or a colour bar. `marks` gives the meaning of each further marker."""
    from matplotlib.lines import Line2D

    def handles(styles: list[tuple[str, Any]]) -> list[Line2D]:
        return [Line2D([], [], linestyle="", marker=marker, color=shade) for marker, shade in styles]

    shapes = handles([(marker, "black") for marker in marks])
    if colors.scale is None:
        dots = handles([("o", shade) for _, shade in colors.entries])
        add_legend(ax, dots + shapes, [*(name for name, _ in colors.entries), *marks.values()], color)
        return
    ax.figure.colorbar(colors.scale, ax=ax, shrink=0.7, pad=0.02).set_label(str(color), **PLAIN)
    if marks:
        ax.legend(shapes, list(marks.values()), loc="upper right", fontsize="small")
