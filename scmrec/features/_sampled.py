"""Values of a sample of cells, as a matrix with a row for every cell."""

import numpy as np
from scipy.sparse import csr_array

from scmrec._blocks import sample_rows
from scmrec._types import Ints

# The most values of a side that are kept for a model of its features: 32 MB.
_MOST_VALUES = 2**22


def in_rows(values: csr_array, rows: Ints, n_cells: int, rng: np.random.Generator) -> csr_array:
    """All cells by features. Only the ascending `rows` are filled, or as many of them as fit."""
    if values.nnz > _MOST_VALUES:
        some = sample_rows(len(rows), len(rows) * _MOST_VALUES // values.nnz, rng)
        values, rows = values[some], rows[some]
    lengths = np.zeros(n_cells + 1, np.int32)
    lengths[rows + 1] = np.diff(values.indptr)
    parts = values.data, values.indices.astype(np.int32), lengths.cumsum(dtype=np.int32)
    return csr_array(parts, shape=(n_cells, values.shape[1]))
