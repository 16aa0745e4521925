"""The reference's values, averaged over each query cell's matches."""

import numpy as np
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._rows import row_shares
from scmrec._types import Floats


def project(coupling: sparse.csr_array, values: Floats | sparse.sparray | sparse.spmatrix) -> Floats:
    """The weighted mean of the rows of `values` under each row of the coupling, as a dense array.

    A NaN takes no part in a mean, and a mean of nothing is NaN. Values that float32 holds exactly
    give float32, all others float64.
    """
    coupling = sparse.csr_array(coupling)
    dtype = np.result_type(values.dtype, np.float32)
    filled, known = _set_gaps_aside(values, dtype)

    def block(rows: slice) -> Floats:
        shares = row_shares(coupling[rows]).astype(dtype, copy=False)
        means = _dense(shares @ filled)
        mass = shares.sum(axis=1)[:, None] if known is None else shares @ known
        with np.errstate(invalid="ignore"):
            return np.asarray(np.divide(means, mass, out=means))

    return map_rows(block, coupling.shape[0], values.shape[1] + 32)


def _set_gaps_aside(
    values: Floats | sparse.sparray | sparse.spmatrix, dtype: np.dtype[np.floating]
) -> tuple[Floats | sparse.csr_array, Floats | None]:
    """The values with 0 for NaN, and 1 where a value is known (None if all are)."""
    if sparse.issparse(values):
        values = sparse.csr_array(values, dtype=dtype)
        if not np.isnan(values.data).any():
            return values, None
    dense = np.ascontiguousarray(_dense(values), dtype=dtype)
    gaps = np.isnan(dense)
    return (np.where(gaps, 0, dense), (~gaps).astype(dtype)) if gaps.any() else (dense, None)


def _dense(values: Floats | sparse.csr_array) -> Floats:
    return np.asarray(values if isinstance(values, np.ndarray) else values.toarray())
