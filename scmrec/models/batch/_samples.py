"""The cells that each sample of a query is fitted on: its own and, if those are few, some of like samples."""

from collections.abc import Iterator

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._inputs import Side
from scmrec._types import Ints
from scmrec.graph import nearest
from scmrec.models.batch._genes import counted_cells

# A sample with fewer cells to fit on borrows the rest: about ten for each cluster that the genes match.
_ENOUGH = 600
# A shift takes far fewer, and borrowed cells bring another sample's shift with them.
_ENOUGH_TO_SHIFT = 100
# The cells that may be borrowed, and those of a sample that look for their like.
_POOL, _VOTERS = 4096, 256
# A sample lends by this power of how often its cells are the nearest, so the most alike lends nearly all.
_POWER = 4
# Added to a lender's size, so that one of a few cells does not win by a single vote.
_PRIOR_CELLS = 100


def sample_sides(query: Side, rng: np.random.Generator) -> Iterator[tuple[Side, Side]]:
    """For each of `query.batch_rows()`, the cells that decide its shift, and those that match its genes.

    Both start with the sample's own cells, and go on with the same borrowed ones.
    """
    counted = counted_cells(query)
    fitted = counted if len(counted) else np.flatnonzero(query.is_cell)
    is_fitted = np.bincount(fitted, minlength=len(query)) > 0
    pool = fitted[sample_rows(len(fitted), _POOL, rng)]
    for rows in query.batch_rows():
        n_own = int(is_fitted[rows].sum())
        borrowed = _borrowed(query, rows, pool, (_ENOUGH if len(counted) else _ENOUGH_TO_SHIFT) - n_own, rng)
        side = query.take(np.r_[rows, borrowed[: max(_ENOUGH_TO_SHIFT - n_own, 0)]])
        yield side, query.take(np.r_[rows, borrowed]) if len(borrowed) else side


def _borrowed(query: Side, rows: Ints, pool: Ints, lacking: int, rng: np.random.Generator) -> Ints:
    """Up to `lacking` cells of the pool, from the other samples that these `rows` lie nearest to."""
    assert query.batches is not None
    pool = pool[query.batches[pool] != query.batches[rows[0]]]
    if lacking <= 0 or not len(pool):
        return rows[:0]
    _, lenders, sizes = np.unique(query.batches[pool], return_inverse=True, return_counts=True)
    voters = query.values[rows[sample_rows(len(rows), _VOTERS, rng)]]
    votes = np.bincount(lenders[nearest(voters, query.values[pool])], minlength=len(sizes))
    # One vote more, shared evenly, lets any sample lend once the others have no cells left.
    odds = ((votes / (sizes + _PRIOR_CELLS) + 1 / len(pool)) ** _POWER)[lenders]
    return np.asarray(rng.choice(pool, min(lacking, len(pool)), replace=False, p=odds / odds.sum()))
