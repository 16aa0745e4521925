"""Operations on each row of a matrix, and sums over its rows."""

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


def row_sums(matrix: sparse.csr_array, weights: Floats) -> Floats:
    """`matrix @ weights`, at about three times SciPy's speed."""
    sums = np.empty(matrix.shape[0], matrix.dtype)
    _add_along_rows(
        matrix.indptr, matrix.indices, matrix.data, weights.astype(matrix.dtype, copy=False), sums
    )
    return sums


def column_moments(matrix: sparse.csr_array) -> Floats:
    """Three rows in float64: each column's number of entries, their sum, and the sum of their squares."""
    moments = np.zeros((matrix.shape[1], 3))
    _add_moments(matrix.indices, matrix.data, moments)
    return moments.T


def group_sums(matrix: sparse.csr_array, members: Ints, n_groups: int) -> Floats:
    """The dense sum of each group's rows, in float64. A member of -1 is in no group."""
    sums = np.zeros((n_groups, matrix.shape[1]))
    _add_to_groups(matrix.indptr, matrix.indices, matrix.data, members.astype(np.intp, copy=False), sums)
    return sums


def softmax(scores: Floats) -> Floats:
    """Dense rows of log odds as rows that sum to 1, in place. None underflows to a slow subnormal."""
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(np.maximum(scores, -40, out=scores), out=scores)
    scores *= 1 / (scores @ np.ones(scores.shape[-1], scores.dtype))[..., None]
    return scores


@kernel
def _add_along_rows(indptr: Ints, indices: Ints, values: Floats, weights: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        columns, own = indices[indptr[i] : indptr[i + 1]], values[indptr[i] : indptr[i + 1]]
        total = values.dtype.type(0)
        for k in range(len(own)):
            total += own[k] * weights[np.uint32(columns[k])]
        sums[i] = total


@kernel
def _add_moments(indices: Ints, values: Floats, moments: Floats) -> None:
    for k in range(len(values)):
        column, value = np.uint32(indices[k]), np.float64(values[k])
        moments[column, 0] += 1
        moments[column, 1] += value
        moments[column, 2] += value * value


@kernel
def _add_to_groups(indptr: Ints, indices: Ints, values: Floats, members: Ints, sums: Floats) -> None:
    for i in range(len(members)):
        if members[i] >= 0:
            columns, own, total = (
                indices[indptr[i] : indptr[i + 1]],
                values[indptr[i] : indptr[i + 1]],
                sums[members[i]],
            )
            for k in range(len(own)):
                total[np.uint32(columns[k])] += own[k]


@kernel
def _find_peaks(indptr: Ints, indices: Ints, values: Floats, columns: Ints, peaks: Floats) -> None:
    for i in range(len(peaks)):
        for k in range(indptr[i], indptr[i + 1]):
            if values[k] > peaks[i] or (values[k] == peaks[i] and indices[k] < columns[i]):
                columns[i], peaks[i] = indices[k], values[k]
