"""What all plots share: their axes, their ending, and text that stays text."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_Result = TypeVar("_Result")

#: For every text of the user's: matplotlib would read what lies between two `$` as a formula.
PLAIN: dict[str, Any] = {"parse_math": False}
# A legend takes this many entries in a column, in inches each this tall and, by character, this wide.
_LEGEND_ROWS = 20
_CHARACTER, _HANDLE = 0.07, 0.5
# Rows are this tall, in inches, until the figure would outgrow the limit, which holds so many names.
_ROW, _TALLEST, _MOST_NAMES = 0.24, 60, 400


def new_axes(width: float, height: float, n_panels: int = 1) -> list["Axes"]:
    """Panels in a row, in a figure that makes room for its labels and legend."""
    import matplotlib.pyplot as plt

    _, axes = plt.subplots(1, n_panels, figsize=(width, height), layout="constrained", squeeze=False)
    return list(axes[0])


def finish(result: _Result, show: bool | None) -> _Result | None:
    """Show the figure or return its axes. As in scanpy, None follows `scanpy.settings.autoshow`."""
    if show is None:
        # If scanpy was never imported, its setting still has the default.
        show = "scanpy" not in sys.modules or sys.modules["scanpy"].settings.autoshow
    if not show:
        return result
    import matplotlib.pyplot as plt

    plt.show()
    return None


def text_width(names: Sequence[str]) -> float:
    """About the inches that the longest of these names takes in small type."""
    return _CHARACTER * max(map(len, names), default=0)


def rows_height(n_rows: int, n_entries: int = 0) -> float:
    """The inches that a figure takes with so many named rows, beside a legend of so many entries."""
    return max(min(1.4 + _ROW * n_rows, _TALLEST), 0.8 + 0.18 * min(n_entries, _LEGEND_ROWS))


def name_rows(ax: "Axes", names: Sequence[str]) -> None:
    """Name the rows 0, 1, ... from the top. Of more than the tallest figure holds, only some are named."""
    step = -(-len(names) // _MOST_NAMES)
    ax.set_yticks(range(0, len(names), step), names[::step], fontsize="small", **PLAIN)
    ax.set_ylim(len(names) - 0.4, -0.6)


def legend_width(names: Sequence[str]) -> float:
    """About the inches that `add_legend` takes for these names."""
    return -(-len(names) // _LEGEND_ROWS) * (_HANDLE + text_width(names))


def add_legend(ax: "Axes", handles: Sequence["Artist"], names: Sequence[str], title: str | None) -> None:
    """A legend to the right of the axes."""
    # The names are set afterwards, since some releases of matplotlib drop those that start with "_".
    legend = ax.legend(
        handles,
        [""] * len(names),
        title=title,
        loc="center left",
        bbox_to_anchor=(1.01, 0.5),
        ncols=max(1, -(-len(names) // _LEGEND_ROWS)),
        frameon=False,
        fontsize="small",
        alignment="left",
        handletextpad=0.4,
        columnspacing=1,
        labelspacing=0.35,
    )
    legend.get_title().set(**PLAIN)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)
