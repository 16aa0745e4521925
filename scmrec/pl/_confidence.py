"""How sure each transferred label is."""

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec._read import read_column, read_transferred
from scmrec.pl._canvas import PLAIN, finish, name_rows, new_axes, rows_height, text_width
from scmrec.pl._colors import Palette, label_colors

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def mrec_confidence(
    query: AnnData,
    *,
    labels: str | None = None,
    palette: Palette = None,
    key: str = "mrec",
    ax: "Axes | None" = None,
    show: bool | None = None,
) -> "Axes | None":
    """Draw the spread of the confidence for each transferred label.

    A box spans the quartiles, its whiskers the 5th to the 95th percentile, and a dot marks the median.

    Parameters
    ----------
    query
        The query, after `scmrec.tl.mrec_align`.
    labels
        The reference's column that was transferred. By default, the alignment's first.
    palette, key, ax, show
        As in `scmrec.pl.mrec_matching`.

    Returns
    -------
    The axes, unless the figure was shown.
    """
    column, given = read_transferred(query, labels, key)
    name = store.label_key(key, column)
    certainty = read_column(query, "query", store.confidence_key(key, column)).to_numpy()
    colors = label_colors(given.categories, query.uns.get(f"{name}_colors"), palette)
    codes, counts = np.unique(given.codes, return_counts=True)
    groups = np.split(certainty[np.argsort(given.codes, kind="stable")], np.cumsum(counts)[:-1])
    low, lower, median, upper, high = np.transpose([np.percentile(g, [5, 25, 50, 75, 95]) for g in groups])
    texts = [*map(str, given.categories), "no label"]
    names = [f"{texts[code]} ({count:,})" for code, count in zip(codes, counts, strict=True)]
    if ax is None:
        (ax,) = new_axes(4.5 + text_width(names), rows_height(len(names)))
    places = np.arange(len(names))
    ax.hlines(places, low, high, colors="dimgrey", linewidths=1, zorder=1)
    ax.barh(
        places, upper - lower, left=lower, height=0.7, color=colors[codes], edgecolor="dimgrey", linewidth=0.5
    )
    ax.scatter(median, places, s=22, c=colors[codes], edgecolors="black", linewidths=0.9, zorder=3)
    name_rows(ax, names)
    ax.set(xlim=(-0.02, 1.02), xlabel="confidence")
    ax.set_title(f"{name} (cells)", **PLAIN)
    return finish(ax, show)
