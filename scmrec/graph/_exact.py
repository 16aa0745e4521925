"""Nearest neighbours by brute force, a block of queries at a time.

It takes about 60% of the time of scikit-learn's brute force (`benchmarks/libraries.py`).
"""

import numpy as np

from scmrec._blocks import BLOCK_VALUES, parallel_map, row_blocks
from scmrec._types import Floats, Ints

# Scores in float32 err by about 1e-7 of the query's squared length. Where the farthest neighbour's
# squared distance is under this share of it, the error could change the set, and float64 decides.
_RESOLUTION = 2e-4


def exact_neighbors(points: Floats, queries: Floats, k: int) -> tuple[Ints, Floats]:
    """The `k` nearest rows of `points` for each query, nearest first, and their distances."""
    # A median, so that a far outlier does not push all other queries away from the origin.
    origin = np.median(queries[:: len(queries) // 64 + 1], axis=0).astype(np.float64)
    centred = points - origin
    scale = float(max(centred.max(), -centred.min())) or 1.0
    fold = max(1, int(np.sqrt(len(points) / (2 * k))))
    precise = _score_table(centred / scale, fold)
    quick = precise.astype(np.float32)
    indices = np.empty((len(queries), k), np.int32)
    distances = np.empty((len(queries), k), np.float32)

    def search(rows: Ints, table: Floats) -> Floats:
        near = (queries[rows] - origin) / scale
        found = _least(np.c_[near, np.ones(len(near))].astype(table.dtype) @ table.T, k, fold)
        indices[rows], distances[rows] = nearest_first(points, queries[rows], found, scale)
        return np.asarray(
            (distances[rows, -1] / scale) ** 2 - _RESOLUTION * np.einsum("qd,qd->q", near, near)
        )

    def search_block(block: slice) -> None:
        rows = np.arange(block.start, block.stop)
        if len(unresolved := rows[search(rows, quick) < 0]):
            search(unresolved, precise)

    width = max(len(points), k * points.shape[1])
    list(parallel_map(search_block, row_blocks(len(queries), width, 4 * BLOCK_VALUES)))
    return indices, distances


def nearest_first(points: Floats, queries: Floats, found: Ints, scale: float) -> tuple[Ints, Floats]:
    """Sort what each query `found` by its true distance. Dividing by `scale` keeps the squares in range."""
    gaps = points[found] - queries[:, None]
    gaps /= scale
    squared = np.einsum("qkd,qkd->qk", gaps, gaps)
    order = np.argsort(squared, axis=1, kind="stable")
    return np.take_along_axis(found, order, 1), scale * np.sqrt(np.take_along_axis(squared, order, 1))


def _score_table(points: Floats, fold: int) -> Floats:
    """Rows `(-2 y, |y|^2)`, so that `(x, 1)` scores `|x - y|^2 - |x|^2`; padded to a multiple of `fold`."""
    table = np.zeros((-(-len(points) // fold) * fold, points.shape[1] + 1))
    np.multiply(points, -2, out=table[: len(points), :-1])
    table[: len(points), -1] = np.einsum("nd,nd->n", points, points)
    table[len(points) :, -1] = np.finfo(np.float32).max / 2
    return table


def _least(scores: Floats, k: int, fold: int) -> Ints:
    """Columns of each row's `k` least scores.

    They lie in the `k` groups of `fold` columns that have the least minima, and taking minima is
    many times faster than partitioning.
    """
    n_rows, n_groups = len(scores), scores.shape[1] // fold
    minima = scores.reshape(n_rows, fold, n_groups).min(axis=1)
    groups = np.argpartition(minima, k - 1, axis=1)[:, :k]
    columns = (groups[:, None, :] + n_groups * np.arange(fold)[:, None]).reshape(n_rows, -1)
    shortlist = scores.ravel().take(columns + scores.shape[1] * np.arange(n_rows)[:, None])
    return np.take_along_axis(columns, np.argpartition(shortlist, k - 1, axis=1)[:, :k], axis=1)
