"""Whether a matrix holds counts, their logarithms, or neither."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scmrec._types import Floats
from scmrec.features._sparse import Block

# The kind of values is judged on this many cells.
_CELLS = 32
# No logarithm of an expression level is larger: log2 of a billion.
_LARGEST_LOG = 30
# Relative error allowed for values that were rounded when they were saved.
_ROUNDING = 0.01
# No usual normalisation brings a cell to more than counts per million.
_LARGEST_TOTAL = 1.1e6


@dataclass(frozen=True)
class Values:
    """What the numbers are. `proven` says that the counts behind them were recovered."""

    kind: Literal["counts", "logged", "plain"]
    #: Of the logarithm, for logged values.
    base: float | None = None
    proven: bool = False


def detect_values(sample: Block) -> Values:
    """Counts in any unit, `log(1 + counts)` in a usual base, or plain values if some are negative."""
    if sample.data.min(initial=0) < 0:
        return Values("plain")
    cells = _some_cells(sample)
    if all(np.array_equal(cell, np.rint(cell)) for cell in cells):
        return Values("counts", proven=True)
    can_be_logged = sample.data.max() <= _LARGEST_LOG
    for base in (None, np.e, 2.0, 10.0) if can_be_logged else (None,):
        undone = [cell if base is None else base**cell - 1 for cell in cells]
        if _are_whole_multiples(undone) or _have_one_total(undone):
            return Values("counts" if base is None else "logged", base, proven=True)
    if not can_be_logged:
        return Values("counts")
    too_large = np.median([np.expm1(cell).sum() for cell in cells]) > _LARGEST_TOTAL
    return Values("logged", 2.0 if too_large else np.e)


def _some_cells(sample: Block) -> list[Floats]:
    """The nonzero values of a few cells that have any."""
    filled = np.flatnonzero(np.diff(sample.indptr))
    rows = filled[:: max(1, len(filled) // _CELLS)]
    return [sample.data[sample.indptr[row] : sample.indptr[row + 1]].astype(np.float64) for row in rows]


def _are_whole_multiples(cells: list[Floats]) -> bool:
    """Counts times a factor for each cell: its smallest value is then one count, whatever genes were kept."""
    ratios = np.concatenate([cell / max(float(cell.min()), 1e-60) for cell in cells])
    small = ratios[(ratios > 1 + _ROUNDING) & (ratios < 5.5)]
    return len(small) >= 5 and bool(np.mean(np.abs(small / np.rint(small) - 1) < _ROUNDING) > 0.8)


def _have_one_total(cells: list[Floats]) -> bool:
    """Whether the totals vary by no more than the rounding of their terms, though the cells differ."""
    totals = [cell.sum() for cell in cells]
    terms = np.median([np.linalg.norm(cell - cell.mean()) for cell in cells])
    return len(set(totals)) > 3 and bool(np.std(totals) < _ROUNDING * terms)
