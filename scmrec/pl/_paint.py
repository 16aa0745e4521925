"""The colour of each drawn cell, and the key that explains it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import require_key
from scmrec._read import as_labels, is_amount
from scmrec._types import Floats, Ints
from scmrec.pl._colors import MISSING, Palette, label_colors
from scmrec.pl._layout import Sample
from scmrec.transfer import project, vote

# A longer legend could not be read; it keeps the largest labels.
_MOST_ENTRIES = 60


@dataclass(frozen=True)
class Paint:
    """RGBA for the drawn cells of each side, with a legend's entries or a colour bar's scale."""

    x: Floats
    y: Floats
    entries: list[tuple[str, Any]] = field(default_factory=list)
    scale: Any = None


def paint(
    query: AnnData, reference: AnnData, sample: Sample, color: str | None, palette: Palette, key: str
) -> Paint:
    """Colours by `color`, as `mrec_matching` describes it."""
    if color is None:
        sides = label_colors(["query", "reference"], None, palette)
        x, y = np.tile(sides[0], (len(sample.rows), 1)), np.tile(sides[1], (len(sample.columns), 1))
        return Paint(x, y, [("query", sides[0]), ("reference", sides[1])])
    require_key(color, [*reference.obs.columns, *query.obs.columns], "reference.obs or query.obs")
    if color not in reference.obs:
        own = store.obs_frame(query)[color]
        if is_amount(own):
            return _amounts(_numbers(own)[sample.rows], np.full(len(sample.columns), np.nan), palette)
        labels = as_labels(own, "query")
        colors = label_colors(labels.categories, query.uns.get(f"{color}_colors"), palette)
        return _labels(labels, labels.codes[sample.rows], np.full(len(sample.columns), -1), colors)
    column = store.obs_frame(reference)[color]
    if is_amount(column):
        values = _numbers(column)
        return _amounts(project(sample.coupling, values[:, None])[:, 0], values[sample.columns], palette)
    labels = as_labels(column, "reference")
    if (transferred := store.label_key(key, color)) in query.obs:
        codes = labels.categories.get_indexer(
            store.obs_frame(query)[transferred].iloc[sample.rows].astype(object)
        )
    else:
        codes = vote(sample.coupling, labels.codes, len(labels.categories)).winners
    colors = label_colors(labels.categories, reference.uns.get(f"{color}_colors"), palette)
    return _labels(labels, codes, labels.codes[sample.columns], colors)


def legend_entries(names: Any, counts: Ints, colors: Floats) -> list[tuple[str, Any]]:
    """The name and colour of each label that has cells, or of the largest if they are too many."""
    used = np.count_nonzero(counts)
    listed = np.sort(
        np.argsort(-counts, kind="stable")[: used if used < _MOST_ENTRIES else _MOST_ENTRIES - 2]
    )
    entries = [(str(names[code]), colors[code]) for code in listed]
    if used > len(listed):
        entries.append((f"and {used - len(listed):,} more", "none"))
    return entries


def _numbers(column: pd.Series) -> Floats:
    values = column.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _labels(labels: Any, x: Any, y: Any, colors: Floats) -> Paint:
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.categories))
    entries = legend_entries(labels.categories, counts, colors)
    if (x < 0).any() or (y < 0).any():
        entries.append(("no label", MISSING))
    return Paint(colors[x], colors[y], entries)


def _amounts(x: Floats, y: Floats, palette: Palette) -> Paint:
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable

    shades = colormaps[palette if isinstance(palette, str) else "viridis"].with_extremes(bad=MISSING)
    scale = ScalarMappable(cmap=shades)
    colors = scale.to_rgba(np.ma.masked_invalid(np.concatenate([x, y])))
    return Paint(colors[: len(x)], colors[len(x) :], scale=scale)
