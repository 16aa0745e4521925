"""MAGIC (van Dijk et al. 2018): a low-pass filter over the cells' graph."""

import numpy as np
from scipy import sparse

from scmrec._blocks import parallel_map, row_blocks
from scmrec._types import Floats
from scmrec.graph import Walk, decay_kernel

# Columns that are filtered at a time: the rows of such a block, read at random, mostly stay in the cache.
_COLUMNS = 64
# A cell takes from this many times `knn` neighbours, as in the paper.
_REACH = 3


def smooth(
    points: Floats,
    values: Floats | sparse.sparray,
    *,
    knn: int = 5,
    decay: float = 1.0,
    t: int = 3,
    rng: np.random.Generator,
) -> Floats:
    """Average each column of `values`, dense or sparse, over `t` steps of the walk on `points`."""
    walk = Walk.on(decay_kernel(points, knn=knn, decay=decay, knn_max=_REACH * knn, rng=rng))
    source = sparse.csc_array(values) if sparse.issparse(values) else values
    smoothed = np.empty(values.shape, np.float32)

    def filter_columns(columns: slice) -> None:
        block = source[:, columns]
        dense = block.toarray(order="C") if sparse.issparse(block) else block
        smoothed[:, columns] = walk.lowpass(np.ascontiguousarray(dense, np.float32), t)

    list(parallel_map(filter_columns, row_blocks(values.shape[1], 1, _COLUMNS)))
    return smoothed
