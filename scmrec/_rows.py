"""Operations on each row of a matrix."""

import numpy as np
from scipy import sparse

from scmrec._types import Floats, Ints


def row_shares(matrix: sparse.csr_array) -> sparse.csr_array:
    """The matrix in float64 with rows that sum to 1. Rows without mass stay zero."""
    totals = _reduce_rows(np.add, matrix.data.astype(np.float64, copy=False), matrix.indptr)
    shares = np.repeat(np.where(totals > 0, totals, 1), np.diff(matrix.indptr))
    np.divide(matrix.data, shares, out=shares)
    return sparse.csr_array((shares, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_peaks(matrix: sparse.csr_array) -> tuple[Ints, Floats]:
    """The first column that holds each row's largest value (-1 in a row without mass), and that value."""
    peaks = _reduce_rows(np.maximum, matrix.data, matrix.indptr)
    at_peak = matrix.data == np.repeat(peaks, np.diff(matrix.indptr))
    first = _reduce_rows(np.minimum, np.where(at_peak, matrix.indices, matrix.shape[1]), matrix.indptr)
    return np.where(peaks > 0, first, -1).astype(np.int64), peaks


def softmax(scores: Floats) -> Floats:
    """Dense rows of log odds as rows that sum to 1, in place. None underflows to a slow subnormal."""
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(np.maximum(scores, -40, out=scores), out=scores)
    scores /= scores.sum(axis=-1, keepdims=True)
    return scores


def _reduce_rows(operation: np.ufunc, values: Floats | Ints, indptr: Ints) -> Floats:
    filled = np.flatnonzero(np.diff(indptr))
    reduced = np.zeros(len(indptr) - 1, values.dtype)
    reduced[filled] = operation.reduceat(values, indptr[filled])
    return reduced  # type: ignore[return-value]
