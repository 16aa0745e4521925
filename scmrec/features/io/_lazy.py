"""Rows of a Dask array. Dask is optional, so it is imported only once such an array is seen."""

import sys
from typing import Any

import numpy as np
from scipy import sparse

from scmrec._types import Ints


def is_lazy(matrix: object) -> bool:
    """Whether this is a Dask array."""
    return "dask.array" in sys.modules and isinstance(matrix, sys.modules["dask.array"].Array)


def lazy_rows(matrix: Any, rows: slice | Ints) -> Any:
    """The rows, with only the tasks that make them, so that any one worker can `compute` them."""
    import dask

    if "distributed" in sys.modules and sys.modules["distributed"].futures_of(matrix):
        # Persisted chunks are in the cluster's memory, where only the scheduler can find them.
        return compute(matrix[rows], here=False)
    return dask.optimize(matrix[rows])[0]


def compute(stored: Any, *, here: bool = True) -> Any:
    """A Dask array's values, by default computed in this thread; anything else as it is."""
    if not is_lazy(stored):
        return stored
    import dask

    # Asked for by its name, the synchronous scheduler warns beside a client in some releases.
    (grid,) = dask.compute(stored.to_delayed().tolist(), scheduler=dask.get if here else None)
    if sparse.issparse(grid[0][0]):
        return sparse.vstack([sparse.hstack(chunks) for chunks in grid], "csr")
    return np.block(grid)
