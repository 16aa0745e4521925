"""Products of sparse rows with a few dense columns. SciPy's use no wide vector instructions."""

from typing import Any

import numpy as np
from scipy import sparse

from scmrec._blocks import kernel
from scmrec._types import Floats, Ints

# Columns that the kernels take at once. Their loops are unrolled for this width.
_WIDTH = 64
# Above this share of nonzeros, BLAS on a dense copy beats a sparse product.
_DENSE = 0.4
# Axes of more features than this overflow the cache. A product by columns reads them in order, and
# is then up to four times as fast.
_WIDE = 20_000


def for_products(rows: Any) -> Any:
    """The rows in the form that multiplies fastest."""
    if not sparse.issparse(rows):
        return rows
    if rows.nnz > _DENSE * rows.shape[0] * rows.shape[1]:
        return rows.toarray()
    return rows.tocsc() if rows.shape[1] > _WIDE else rows


def product(rows: Any, columns: Floats) -> Floats:
    """`rows @ columns`; in float32 if the rows are sparse, which they may be by rows or by columns."""
    if not sparse.issparse(rows):
        return np.asarray(rows @ columns)
    if rows.shape[1] != len(columns):
        raise ValueError(f"Shapes {rows.shape} and {columns.shape} have no product.")
    add, n_out = {"csr": _gather, "csc": _scatter}[rows.format], rows.shape[0]
    panels = []
    for start in range(0, columns.shape[1], _WIDTH):
        given = columns[:, start : start + _WIDTH]
        panel, out = _aligned_zeros(len(columns)), _aligned_zeros(n_out)
        panel[:, : given.shape[1]] = given
        add(rows.indptr, rows.indices, rows.data.astype(np.float32, copy=False), panel, out)
        panels.append(out[:, : given.shape[1]])
    return panels[0] if len(panels) == 1 else np.hstack([np.empty((n_out, 0), np.float32), *panels])


def _aligned_zeros(n_rows: int) -> Floats:
    """Rows that start at cache lines, so that no vector load straddles two."""
    room = np.zeros(n_rows * _WIDTH + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + n_rows * _WIDTH].reshape(n_rows, _WIDTH)


@kernel
def _gather(indptr: Ints, indices: Ints, data: Floats, panel: Floats, out: Floats) -> None:
    for i in range(len(out)):
        own, values = indices[indptr[i] : indptr[i + 1]], data[indptr[i] : indptr[i + 1]]
        whole = len(own) - len(own) % 4
        for k in range(0, whole, 4):
            a, b, c, d = (
                np.uint32(own[k]),
                np.uint32(own[k + 1]),
                np.uint32(own[k + 2]),
                np.uint32(own[k + 3]),
            )
            s, t, u, v = values[k], values[k + 1], values[k + 2], values[k + 3]
            for j in range(_WIDTH):
                out[i, j] += s * panel[a, j] + t * panel[b, j] + u * panel[c, j] + v * panel[d, j]
        for k in range(whole, len(own)):
            a, s = np.uint32(own[k]), values[k]
            for j in range(_WIDTH):
                out[i, j] += s * panel[a, j]


@kernel
def _scatter(indptr: Ints, indices: Ints, data: Floats, panel: Floats, out: Floats) -> None:
    for i in range(len(panel)):
        own, values = indices[indptr[i] : indptr[i + 1]], data[indptr[i] : indptr[i + 1]]
        for k in range(len(own)):
            a, s = np.uint32(own[k]), values[k]
            for j in range(_WIDTH):
                out[a, j] += s * panel[i, j]
