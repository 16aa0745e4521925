"""Whether a matrix holds counts, their logarithms, or neither."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scmrec._types import Floats
from scmrec.features.io._sparse import Block, column_sums, with_data

#: No logarithm of an expression level is larger: log2 of a billion.
LARGEST_LOG = 30
# The kind of values is judged on about this many cells, by majority, so a few outliers change nothing.
_CELLS = 32
# Enough to know a common feature's spread to a few percent.
_SPREAD_CELLS = 2000
# Relative error allowed for values that were rounded when they were saved.
_ROUNDING = 0.01
# No usual normalisation brings a cell to more than counts per million.
_LARGEST_TOTAL = 1.1e6


@dataclass(frozen=True)
class Values:
    """What the numbers are."""

    kind: Literal["counts", "logged", "plain"]
    #: Of the logarithm, for logged values.
    base: float | None = None
    #: Whether counts were found behind them, up to a factor for each cell.
    proven: bool = False
    #: Whether that factor is 1.
    whole: bool = False


def detect_values(sample: Block) -> Values:
    """Counts in any unit, `log(1 + counts)` in a usual base, or plain values if some are negative."""
    if sample.data.min(initial=0) < 0:
        return Values("plain")
    cells = _some_cells(sample)
    if 2 * sum(np.array_equal(cell, np.rint(cell)) for cell in cells) >= len(cells):
        return Values("counts", proven=True, whole=True)
    if _are_scaled_counts(cells):
        return Values("counts", proven=True)
    small = [cell for cell in cells if cell.max() <= LARGEST_LOG]
    if 4 * len(small) < 3 * len(cells):
        return Values("counts")
    for base in (np.e, 2.0, 10.0):
        undone = [np.expm1(cell * np.log(base)) for cell in small]
        whole = _are_whole(np.concatenate(undone))
        if whole or _are_scaled_counts(undone):
            return Values("logged", base, proven=True, whole=whole)
    too_large = np.median([np.expm1(cell).sum() for cell in small]) > _LARGEST_TOTAL
    return Values("logged", 2.0 if too_large else np.e)


def has_unit_variances(sample: Block) -> bool:
    """Whether each feature was divided by its spread but not centred, which leaves no negative value."""
    rows = sample[:: sample.shape[0] // _SPREAD_CELLS + 1].astype(np.float64)
    n_cells = rows.shape[0]
    # Rare features are clipped after scaling, and their spread is noisy.
    common = np.bincount(rows.indices, minlength=rows.shape[1]) >= max(0.1 * n_cells, 10)
    mean, square = (column_sums(with_data(rows, rows.data**power))[common] / n_cells for power in (1, 2))
    spreads = np.sqrt(np.maximum(square - mean**2, 0))
    return len(spreads) >= 20 and bool(np.mean(np.abs(spreads - 1) < 0.1) > 0.75)


def are_roots(sample: Block) -> bool:
    """Whether values that look like logarithms are the square roots of counts."""
    return _are_scaled_counts([cell**2 for cell in _some_cells(sample)])


def _some_cells(sample: Block) -> list[Floats]:
    """The nonzero values of a few cells that have any."""
    filled = np.flatnonzero(np.diff(sample.indptr))
    rows = filled[:: max(1, len(filled) // _CELLS)]
    return [sample.data[sample.indptr[row] : sample.indptr[row + 1]].astype(np.float64) for row in rows]


def _are_scaled_counts(cells: list[Floats]) -> bool:
    """Whole multiples of each cell's smallest value, which holds whatever genes were kept, or one total."""
    ratios = np.concatenate([cell / cell.min() for cell in cells])
    return _are_whole(ratios[ratios > 1 + _ROUNDING]) or _have_one_total(cells)


def _are_whole(values: Floats) -> bool:
    """Judged on small values: large ones are all within rounding of a whole number."""
    small = values[values < 5.5]
    return len(small) >= 5 and bool(np.mean(np.abs(small - np.rint(small)) < _ROUNDING * small) > 0.8)


def _have_one_total(cells: list[Floats]) -> bool:
    """Whether the totals vary by no more than the rounding of their terms, though the cells differ."""
    totals = np.array([cell.sum() for cell in cells])
    rounding = _ROUNDING * np.median([np.linalg.norm(cell - cell.mean()) for cell in cells])
    is_usual = np.abs(totals - np.median(totals)) < rounding
    return len({cell.tobytes() for cell in cells}) > 3 and bool(is_usual.mean() > 0.8)
