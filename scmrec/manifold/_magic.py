"""MAGIC (van Dijk et al. 2018): a low-pass filter over the cells' graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from scmrec._blocks import parallel_map, row_blocks
from scmrec._types import Floats, Ints
from scmrec.graph import Walk, decay_kernel

# Columns that are filtered at a time: the rows of such a block, read at random, mostly stay in the cache.
_COLUMNS = 64
# A cell takes from this many times `knn` neighbours, as in the paper.
_REACH = 3


def smooth(
    points: Floats,
    values: Floats | sparse.sparray,
    *,
    rows: Ints | None = None,
    knn: int = 5,
    decay: float = 1.0,
    t: int = 3,
    rng: np.random.Generator,
) -> Floats:
    """Average each column of `values`, dense or sparse, over `t` steps of the walk on `points`.

    If the points stand for only some `rows` of the values, the other rows stay as they are.
    """
    walk = Walk.on(decay_kernel(points, knn=knn, decay=decay, knn_max=_REACH * knn, rng=rng))
    if rows is not None and len(rows) < values.shape[0]:
        walk = walk.among(rows, values.shape[0])
    return filter_columns(lambda signals: walk.lowpass(signals, t), values, values.shape[0])


def filter_columns(apply: Callable[[Floats], Floats], values: Floats | sparse.sparray, n_rows: int) -> Floats:
    """Apply a filter that gives `n_rows` rows to a few dense columns at a time, in parallel."""
    source = sparse.csc_array(values) if sparse.issparse(values) else values
    filtered = np.empty((n_rows, values.shape[1]), np.result_type(values.dtype, np.float32))

    def fill(columns: slice) -> None:
        block: Any = source[:, columns]
        dense = block.toarray(order="C") if sparse.issparse(block) else block
        filtered[:, columns] = apply(np.ascontiguousarray(dense, filtered.dtype))

    list(parallel_map(fill, row_blocks(values.shape[1], 1, _COLUMNS)))
    return filtered
