"""Each sample's composition, as stacked bars."""

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec import tl
from scmrec.pl._canvas import (
    PLAIN,
    add_legend,
    finish,
    legend_width,
    name_rows,
    new_axes,
    rows_height,
    text_width,
)
from scmrec.pl._colors import MISSING, Palette, label_colors
from scmrec.pl._paint import legend_entries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BAR = 0.8


def mrec_composition(
    query: AnnData,
    *,
    sample_key: str | None = None,
    labels: str | None = None,
    min_confidence: float = 0.0,
    palette: Palette = None,
    key: str = "mrec",
    ax: "Axes | None" = None,
    show: bool | None = None,
) -> "Axes | None":
    """Draw the share of each transferred label in each sample, with the unassigned cells last and in grey.

    Parameters
    ----------
    query, sample_key, labels, min_confidence, key
        As in `scmrec.tl.mrec_composition`, which gives the table.
    palette, ax, show
        As in `scmrec.pl.mrec_matching`.

    Returns
    -------
    The axes, unless the figure was shown.
    """
    from matplotlib.collections import PolyCollection
    from matplotlib.patches import Patch

    table = tl.mrec_composition(
        query, sample_key=sample_key, labels=labels, min_confidence=min_confidence, normalize=False, key=key
    )
    counts, name = table.to_numpy(), store.label_key(key, table.columns.name)
    colors = label_colors(table.columns[:-1], query.uns.get(f"{name}_colors"), palette)
    entries = legend_entries(table.columns[:-1], counts[:, :-1].sum(axis=0), colors)
    texts, shades = zip(*entries, ("unassigned", MISSING), strict=True)
    shares = counts / counts.sum(axis=1, keepdims=True)
    names = [
        f"{sample} ({own.sum():,}; {left:.0%})"
        for sample, own, left in zip(table.index, counts, shares[:, -1], strict=True)
    ]
    if ax is None:
        height = rows_height(len(names), len(texts))
        (ax,) = new_axes(5 + text_width(names) + legend_width(texts), height)
    rows, columns = np.nonzero(counts)
    xs = shares.cumsum(axis=1)[rows, columns, None] - shares[rows, columns, None] * [1, 0, 0, 1]
    ys = rows[:, None] + _BAR / 2 * np.array([-1, -1, 1, 1])
    ax.add_collection(
        PolyCollection(list(np.stack([xs, ys], axis=2)), facecolors=colors[columns], linewidths=0)
    )
    name_rows(ax, names)
    ax.set(xlim=(0, 1), xlabel="share of the sample's cells")
    ax.set_title(f"{table.index.name or 'query'} (cells; unassigned)", **PLAIN)
    ax.grid(visible=False)
    add_legend(ax, [Patch(color=shade) for shade in shades], texts, name)
    return finish(ax, show)
