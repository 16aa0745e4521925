"""A heat map of the mass between groups."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from anndata import AnnData

from scmrec import tl
from scmrec.pl._canvas import PLAIN, finish, new_axes, text_width
from scmrec.tl._transitions import aligned_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Figures fit into the squares up to this many groups, and their names onto a page up to this many.
_MOST_ANNOTATED, MOST_GROUPS = 20, 200
_UNITS = {"query": "share of the row", "reference": "share of the column", None: "share of all mass"}


def mrec_transitions(
    query: AnnData,
    reference: AnnData,
    *,
    groupby: str | tuple[str | None, str] | None = None,
    normalize: Literal["query", "reference"] | None = "query",
    cmap: str = "Blues",
    key: str = "mrec",
    ax: "Axes | None" = None,
    show: bool | None = None,
) -> "Axes | None":
    """Draw the mass that the coupling moves from each group of the query to each group of the reference.

    Parameters
    ----------
    query, reference, normalize, key
        As in `scmrec.tl.mrec_transitions`, which gives the table.
    groupby
        As there too, but by default `(None, <the first transferred column>)`: the query's own clusters,
        which know nothing of the labels, in the order of their main label.
    cmap
        A colour map's name.
    ax, show
        As in `scmrec.pl.mrec_matching`.

    Returns
    -------
    The axes, unless the figure was shown.
    """
    groups = (None, aligned_label(query, key, "groupby")) if groupby is None else groupby
    table = tl.mrec_transitions(query, reference, groupby=groups, normalize=normalize, key=key)
    if groupby is None:
        table = table.iloc[np.lexsort((-table.max(axis=1), table.to_numpy().argmax(axis=1)))]
    if max(table.shape) > MOST_GROUPS:
        raise ValueError(
            f"{table.shape[0]:,} by {table.shape[1]:,} groups cannot be read; the limit is {MOST_GROUPS}. "
            "Group by coarser columns, or take the table from scmrec.tl.mrec_transitions."
        )
    mass, rows, columns = table.to_numpy(), list(map(str, table.index)), list(map(str, table.columns))
    annotated = max(mass.shape) <= _MOST_ANNOTATED
    if ax is None:
        square = 0.42 if annotated else 0.19
        width, height = (max(2.2, square * len(names)) for names in (columns, rows))
        (ax,) = new_axes(width + text_width(rows) + 1.6, height + text_width(columns) + 0.6)
    image = ax.imshow(
        mass, cmap=cmap, vmin=0, vmax=1 if normalize else None, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label=_UNITS[normalize], shrink=0.8, aspect=max(15, len(rows)))
    ax.set_xticks(range(len(columns)), columns, rotation=90, fontsize="small", **PLAIN)
    ax.set_yticks(range(len(rows)), rows, fontsize="small", **PLAIN)
    ax.set_xlabel(f"reference: {table.columns.name}", **PLAIN)
    ax.set_ylabel(f"query: {table.index.name}", **PLAIN)
    ax.grid(visible=False)
    brightness = np.asarray(image.to_rgba(mass))[..., :3] @ [0.3, 0.59, 0.11]
    for row, column in np.argwhere(mass >= 0.005) if annotated else ():
        ink = "black" if brightness[row, column] > 0.5 else "white"
        ax.text(
            column, row, f"{mass[row, column]:.2f}", ha="center", va="center", fontsize="x-small", color=ink
        )
    return finish(ax, show)
