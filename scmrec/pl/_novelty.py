"""The cells that the reference may lack."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import as_generator, require_range
from scmrec._read import as_groups, read_column, read_samples, read_transferred
from scmrec._types import Seed
from scmrec.pl._canvas import PLAIN, finish, legend_width, name_rows, new_axes, rows_height, text_width
from scmrec.pl._colors import Palette, label_colors
from scmrec.pl._legend import explain
from scmrec.pl._paint import Paint, legend_entries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From this novelty on, the reference more likely lacks a cell's type than has it.
_NOVEL = float(np.log(2))
# The axis is linear up to here, and logarithmic beyond.
_LINEAR = 0.1


def mrec_novelty(
    query: AnnData,
    *,
    groupby: str | None = None,
    sample_key: str | None = None,
    max_cells: int = 10_000,
    palette: Palette = None,
    key: str = "mrec",
    ax: "Axes | None" = None,
    show: bool | None = None,
    rng: Seed = 0,
) -> "Axes | None":
    """Draw each cell's novelty, in a row for its label and in the colour of its sample.

    Beyond the dashed line, the reference more likely lacks a cell's type than has it. The rows with the
    largest share of such cells come first. It reads only `obs`, so the query may be a concatenation.

    Parameters
    ----------
    query
        The query, after `scmrec.tl.mrec_align`.
    groupby
        A column of `query.obs` whose groups are the rows, such as `"leiden"`. By default, the first
        transferred label.
    sample_key
        As in `scmrec.tl.mrec_composition`.
    max_cells
        About the most cells that are drawn, in equal numbers for large groups. The shares count all cells.
    palette, key, ax, show, rng
        As in `scmrec.pl.mrec_matching`. The colours are those of the samples.

    Returns
    -------
    The axes, unless the figure was shown.
    """
    require_range("max_cells", max_cells, 1, integer=True)
    store.check_cells(query, "The query")
    if groupby is None and store.transferred_columns(query, key):
        groupby = store.label_key(key, read_transferred(query, None, key)[0])
    cure = "Run scmrec.tl.mrec_align(query, reference) first."
    scores = read_column(query, "query", store.label_key(key, "novelty"), cure).to_numpy(np.float64)
    if not (matched := np.isfinite(scores)).any():
        raise ValueError("No cell of this query has a match, so there is nothing to draw.")
    samples, title = read_samples(query, sample_key, key)
    groups = (
        samples if groupby is None else as_groups(read_column(query, "query", groupby), "query", "no label")
    )
    scores, samples, groups = scores[matched], samples[matched], groups[matched].remove_unused_categories()

    sizes = np.bincount(groups.codes)
    novel = np.bincount(groups.codes, scores > _NOVEL) / sizes
    order = np.argsort(-novel, kind="stable")
    names = [f"{groups.categories[code]} ({sizes[code]:,}; {novel[code]:.0%})" for code in order]
    colors = label_colors(samples.categories, _stored_colors(query, title), palette)
    entries = [] if title is None else legend_entries(samples.categories, np.bincount(samples.codes), colors)
    if ax is None:
        width = 5 + text_width(names) + legend_width([name for name, _ in entries])
        (ax,) = new_axes(width, rows_height(len(names), len(entries)))

    generator = as_generator(rng)
    odds = max(max_cells, len(sizes)) / len(sizes) / sizes[groups.codes]
    drawn = generator.permutation(np.flatnonzero(generator.random(len(odds)) < odds))
    heights = np.argsort(order)[groups.codes[drawn]] + generator.uniform(-0.35, 0.35, len(drawn))
    ax.scatter(scores[drawn], heights, s=5, c=colors[samples.codes[drawn]], linewidths=0, rasterized=True)
    ax.axvline(_NOVEL, color="dimgrey", linestyle="--", linewidth=1)
    ax.set_xscale("symlog", linthresh=_LINEAR, linscale=0.5)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlim=(-0.1 * _LINEAR, 1.3 * max(scores.max(), 10)), xlabel="novelty")
    name_rows(ax, names)
    ax.set_title(f"{groupby or title or 'query'} (cells; beyond the line)", **PLAIN)
    if entries:
        explain(ax, Paint(colors, colors, entries), {}, title)
    return finish(ax, show)


def _stored_colors(query: AnnData, column: str | None) -> Any:
    """By name, since the samples lack the column's unused categories, and may have one for missing values."""
    stored = query.uns.get(f"{column}_colors")
    if column is None or stored is None or isinstance(stored, Mapping):
        return stored
    names = read_column(query, "query", column).astype("category").cat.categories
    return dict(zip(names, stored, strict=False)) if len(stored) >= len(names) else None
