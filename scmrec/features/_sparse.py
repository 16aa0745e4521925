"""Operations on blocks that SciPy does slowly, or only after sorting their entries in place."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from scmrec._types import Floats, Ints

#: Some rows of a source: a finite `csr_array`, with no stored zero and none of the user's memory.
Block: TypeAlias = Any


def with_data(block: Block, data: Any) -> Block:
    """A block with other values in the same places. The two share their indices."""
    return sparse.csr_array((data, block.indices, block.indptr), shape=block.shape)


def column_sums(block: Block, row_weights: Floats | None = None) -> Floats:
    """The sum of each column."""
    return np.asarray((np.ones(block.shape[0], block.dtype) if row_weights is None else row_weights) @ block)


def take_columns(block: Block, columns: Ints) -> Block:
    """`block[:, columns]` in half the time where no column is asked for twice."""
    places = np.full(block.shape[1], -1, block.indices.dtype)
    places[columns] = np.arange(len(columns))
    if np.count_nonzero(places >= 0) < len(columns):
        return block[:, columns]
    kept = np.flatnonzero((places >= 0).take(block.indices))
    starts = np.searchsorted(kept, block.indptr).astype(block.indptr.dtype)
    parts = block.data.take(kept), places.take(block.indices.take(kept)), starts
    return sparse.csr_array(parts, shape=(block.shape[0], len(columns)))
