"""Nearest neighbours by brute force, a block of queries at a time.

It is faster than scikit-learn's brute force (`benchmarks/libraries.py`).
"""

from functools import cache

import numpy as np

from scmrec._blocks import BLOCK_VALUES, parallel_map, row_blocks
from scmrec._linalg import squared_norms
from scmrec._select import row_least
from scmrec._types import Floats, Ints

# Scores in float32 err by about 1e-7 of the query's squared length. Where the farthest neighbour's
# squared distance is under this share of it, the error could change the set, and float64 decides.
_RESOLUTION = 2e-4


def exact_neighbors(points: Floats, queries: Floats, k: int) -> tuple[Ints, Floats]:
    """The `k` nearest rows of `points` for each query, nearest first, and their distances."""
    # A median, so that a far outlier does not push all other queries away from the origin.
    origin = np.median(queries[:: len(queries) // 64 + 1], axis=0).astype(points.dtype)
    centred = points - origin
    scale = float(max(centred.max(), -centred.min())) or 1.0
    quick, origin = _score_table(centred, scale, np.float32), origin.astype(np.float64)
    precise = cache(lambda: _score_table(points - origin, scale, np.float64))
    indices = np.empty((len(queries), k), np.int32)
    distances = np.empty((len(queries), k), np.float32)

    def search(rows: Ints, table: Floats) -> Floats:
        near = (queries[rows] - origin) / scale
        found = row_least(np.c_[near, np.ones(len(near))].astype(table.dtype) @ table, k)[0]
        indices[rows], distances[rows] = nearest_first(points, queries[rows], found, scale)
        return np.asarray(
            (distances[rows, -1] / scale) ** 2 - _RESOLUTION * np.einsum("qd,qd->q", near, near)
        )

    def search_block(block: slice) -> None:
        rows = np.arange(block.start, block.stop)
        if len(unresolved := rows[search(rows, quick) < 0]):
            search(unresolved, precise())

    width = max(len(points), k * points.shape[1])
    list(parallel_map(search_block, row_blocks(len(queries), width, 2 * BLOCK_VALUES)))
    return indices, distances


def nearest_first(points: Floats, queries: Floats, found: Ints, scale: float) -> tuple[Ints, Floats]:
    """Sort what each query `found` by its true distance. Dividing by `scale` keeps the squares in range."""
    gaps = points.take(found, axis=0)
    gaps -= queries[:, None]
    gaps /= scale
    squared = np.einsum("qkd,qkd->qk", gaps, gaps)
    order = np.argsort(squared, axis=1, kind="stable")
    return np.take_along_axis(found, order, 1), scale * np.sqrt(np.take_along_axis(squared, order, 1))


def _score_table(points: Floats, scale: float, dtype: type) -> Floats:
    """Columns `(-2 y, |y|^2)` of the scaled points, so that `(x, 1)` scores `|x - y|^2 - |x|^2`."""
    table: Floats = np.empty((len(points), points.shape[1] + 1), dtype)
    table[:, -1] = squared_norms(np.divide(points, -scale / 2, out=table[:, :-1])) / 4
    return table.T
