"""Operations on blocks that SciPy does slowly, or only after sorting their entries in place."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from scmrec._blocks import kernel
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
    """`block[:, columns]` by one pass, where no column is asked for twice."""
    places = np.full(block.shape[1], -1, block.indices.dtype)
    places[columns] = np.arange(len(columns))
    if np.count_nonzero(places >= 0) < len(columns):
        return block[:, columns]
    starts = np.zeros_like(block.indptr)
    data, indices = np.empty(block.nnz + 1, block.dtype), np.empty(block.nnz + 1, places.dtype)
    _keep_placed(block.indptr, block.indices, block.data, places, starts, indices, data)
    parts = data[: starts[-1]], indices[: starts[-1]], starts
    return sparse.csr_array(parts, shape=(block.shape[0], len(columns)))


def clip_columns(block: Block, ceilings: Floats, factors: Floats) -> None:
    """Hold each column's values to its ceiling and then multiply them by its factor, in place."""
    _clip(block.indices, block.data, ceilings, factors)


@kernel
def _clip(indices: Ints, data: Floats, ceilings: Floats, factors: Floats) -> None:
    for k in range(len(data)):
        data[k] = min(data[k], ceilings[np.uint32(indices[k])]) * factors[np.uint32(indices[k])]


@kernel
def _keep_placed(
    indptr: Ints, indices: Ints, data: Floats, places: Ints, starts: Ints, kept: Ints, values: Floats
) -> None:
    """Every entry is written, and only one with a place moves the end on: a branch would cost more."""
    end = 0
    for i in range(len(indptr) - 1):
        row_indices, row_data = indices[indptr[i] : indptr[i + 1]], data[indptr[i] : indptr[i + 1]]
        for k in range(len(row_indices)):
            place = places[np.uint32(row_indices[k])]
            kept[np.uint64(end)], values[np.uint64(end)] = place, row_data[k]
            end += int(place >= 0)
        starts[i + 1] = end
