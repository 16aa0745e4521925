"""Operations on each row of a matrix."""

import numpy as np
from scipy import sparse

from scmrec._blocks import kernel
from scmrec._types import Floats, Ints


def row_shares(matrix: sparse.csr_array) -> sparse.csr_array:
    """The matrix in float64 with rows that sum to 1. Rows without mass stay zero."""
    totals = matrix.astype(np.float64, copy=False).sum(axis=1)
    shares = np.repeat(np.where(totals > 0, totals, 1), np.diff(matrix.indptr))
    np.divide(matrix.data, shares, out=shares)
    return sparse.csr_array((shares, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_peaks(matrix: sparse.csr_array) -> tuple[Ints, Floats]:
    """The first column that holds each row's largest value (-1 in a row without mass), and that value."""
    columns, peaks = np.full(matrix.shape[0], -1), np.zeros(matrix.shape[0])
    _find_peaks(matrix.indptr, matrix.indices, matrix.data.astype(np.float64, copy=False), columns, peaks)
    return columns, peaks


def softmax(scores: Floats) -> Floats:
    """Dense rows of log odds as rows that sum to 1, in place. None underflows to a slow subnormal."""
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(np.maximum(scores, -40, out=scores), out=scores)
    scores /= scores.sum(axis=-1, keepdims=True)
    return scores


@kernel
def _find_peaks(indptr: Ints, indices: Ints, values: Floats, columns: Ints, peaks: Floats) -> None:
    for i in range(len(peaks)):
        for k in range(indptr[i], indptr[i + 1]):
            if values[k] > peaks[i] or (values[k] == peaks[i] and indices[k] < columns[i]):
                columns[i], peaks[i] = indices[k], values[k]
