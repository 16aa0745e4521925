"""A query that was matched in a space of its own, shown in the space that its reference was frozen in."""

import numpy as np
from scipy.sparse import csr_array

from scmrec._blocks import map_rows, sample_rows
from scmrec._linalg import ridge_regression
from scmrec._rows import row_shares
from scmrec._types import Floats

# Turns down the directions in which the reference hardly varies: they hold what is left of a batch effect.
_PENALTY = 0.1
_SAMPLE = 8192


def into_frozen_space(coupling: csr_array, x: Floats, y: Floats, frozen: Floats) -> Floats:
    """The query's coordinates beside `frozen`, where `x` and `y` are the sides in their joint space.

    A ridge regression from `y` to `frozen` carries each cell over with its own noise. What it misses of the
    reference, such as types that only unshared genes tell apart, is added by barycentric projection.
    """
    rows = np.flatnonzero(y.any(axis=1) | (not y.any()))
    rows = rows[sample_rows(len(rows), _SAMPLE, np.random.default_rng(0))]
    origin, centre = y[rows].mean(axis=0, dtype=np.float64), frozen[rows].mean(axis=0, dtype=np.float64)
    linear = ridge_regression(y[rows] - origin, frozen[rows] - centre, _PENALTY)
    missed = frozen - (y - origin) @ linear

    def block(cells: slice) -> Floats:
        shares = row_shares(coupling[cells])
        placed = (x[cells] - origin) @ linear + shares @ missed
        return np.asarray(placed * (np.diff(shares.indptr) > 0)[:, None], frozen.dtype)

    return map_rows(block, len(x), 2 * frozen.shape[1])
