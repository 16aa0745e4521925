"""The one neighbour search: exact for few points, and among nearby parts for many."""

from collections.abc import Iterator

import numpy as np

from scmrec._blocks import parallel_map, row_blocks
from scmrec._linalg import Affine
from scmrec._select import row_least
from scmrec._types import Floats, Ints
from scmrec.graph._centroids import nearest, spread_centres
from scmrec.graph._exact import exact_neighbors, nearest_first

# Up to this many points, comparing with all of them is as fast as any shortcut.
_EXACT_POINTS = 16384
# Points in a part: enough to keep BLAS busy.
_PART_SIZE = 256
# Parts that each query searches, which finds about 99% of the neighbours in clustered data.
_PROBES = 24
# Queries that one thread takes through all their parts.
_QUERIES_AT_ONCE = 16384
_NEARBY_PARTS = 48


def neighbors(
    points: Floats, k: int, *, queries: Floats | None = None, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Find each query's `k` nearest rows of `points`, or all of them if there are fewer.

    Without `queries`, find each point's nearest other points. Returns int32 indices and float32
    distances, nearest first. The search is exact up to 16,384 points; the distances always are.
    """
    points = np.asarray(points, np.result_type(points, np.float32))
    wanted = min(k + (queries is None), len(points))
    asking = points if queries is None else queries
    if wanted == 0 or len(asking) == 0:
        return np.empty((len(asking), wanted), np.int32), np.empty((len(asking), wanted), np.float32)
    if len(points) <= _EXACT_POINTS or len(asking) <= _PART_SIZE or wanted > 2 * _PART_SIZE:
        found = exact_neighbors(points, asking, wanted)
    else:
        found = _search_parts(points, asking, wanted, rng)
    return _without_self(*found) if queries is None else found


def nearby(points: Floats, queries: Floats, rng: np.random.Generator, *, to_points: Affine) -> Ints:
    """For each of very many queries, taken through `to_points`, a near point: the nearest in its own part."""
    centres = spread_centres(points, _NEARBY_PARTS, rng)
    filled, parts = np.unique(nearest(points, centres), return_inverse=True)
    members = dict(_groups(parts))

    def search(block: slice) -> Ints:
        asking = to_points(queries[block])
        found = np.empty(len(asking), np.intp)
        for part, rows in _groups(nearest(asking, centres[filled]).astype(np.min_scalar_type(len(filled)))):
            found[rows] = members[part][nearest(asking.take(rows, axis=0), points[members[part]])]
        return found

    return np.concatenate(list(parallel_map(search, row_blocks(len(queries), 1, 4 * _QUERIES_AT_ONCE))))


def _search_parts(points: Floats, queries: Floats, k: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Split the points into parts, and search the few parts whose centres are nearest to each query."""
    centres = spread_centres(points, min(len(points) // _PART_SIZE, 2 * int(len(points) ** 0.5)), rng)
    probes = exact_neighbors(centres, queries, min(_PROBES, len(centres)))[0]
    homes = probes[:, 0] if queries is points else exact_neighbors(centres, points, 1)[0][:, 0]
    # The cut matters only where a part could not be split, as with identical points.
    members = {part: rows[:_EXACT_POINTS] for part, rows in _groups(homes)}
    scale = float(np.ptp(centres, axis=0).max()) or 1.0
    indices = np.empty((len(queries), k), np.int32)
    distances = np.empty((len(queries), k), np.float32)

    def search(rows: Ints) -> None:
        asking, best = queries[rows], _Best(len(rows), k)
        # A query's own part goes first: what it finds there rules out most of the others.
        for visits in (probes[rows, :1], probes[rows, 1:]):
            for part, places in _groups(visits.ravel()):
                if part in members:
                    askers, centre = places // visits.shape[1], centres[part]
                    near = (points[members[part]] - centre) / scale
                    best.offer(askers, (asking[askers] - centre) / scale, members[part], near)
        if (short := np.isinf(best.bounds)).any():
            best.indices[short] = exact_neighbors(points, asking[short], k)[0]
        for block in row_blocks(len(rows), k * points.shape[1]):
            found = nearest_first(points, asking[block], best.indices[block], scale)
            indices[rows[block]], distances[rows[block]] = found

    by_part = np.argsort(probes[:, 0], kind="stable")
    list(parallel_map(search, np.array_split(by_part, -(-len(queries) // _QUERIES_AT_ONCE))))
    return indices, distances


class _Best:
    """The `k` nearest points that each query has been offered so far."""

    def __init__(self, n_queries: int, k: int) -> None:
        self.indices = np.zeros((n_queries, k), np.int32)
        self.squared = np.full((n_queries, k), np.inf, np.float32)
        self.bounds = np.full(n_queries, np.inf, np.float32)

    def offer(self, askers: Ints, queries: Floats, members: Ints, points: Floats) -> None:
        """Let the `askers`, which lie at `queries`, consider the `members`, which lie at `points`."""
        k, table = self.indices.shape[1], np.c_[-2 * points, np.einsum("nd,nd->n", points, points)]
        extended = np.c_[queries, np.ones(len(queries), queries.dtype)]
        lengths = np.einsum("qd,qd->q", queries, queries)
        for block in row_blocks(len(askers), len(members)):
            scores = table @ extended[block].T
            gains = np.flatnonzero(scores.min(axis=0) + lengths[block] < self.bounds[askers[block]])
            rows = askers[block][gains]
            pooled = np.empty((len(rows), k + len(members)), np.float32)
            pooled[:, :k] = self.squared[rows]
            np.add(scores.T[gains], lengths[block][gains, None], out=pooled[:, k:])
            kept, squared = row_least(pooled, k)
            held = np.take_along_axis(self.indices[rows], np.minimum(kept, k - 1), 1)
            self.indices[rows] = np.where(kept < k, held, members[np.maximum(kept - k, 0)])
            self.squared[rows], self.bounds[rows] = squared, squared.max(axis=1)


def _groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each label that occurs, with the places where it does."""
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]][: len(labels)])
    return zip(ordered[starts].tolist(), np.split(order, starts[1:]), strict=False)


def _without_self(indices: Ints, distances: Floats) -> tuple[Ints, Floats]:
    """Drop each row's own index, or its last one where duplicates have crowded the row itself out."""
    others = indices != np.arange(len(indices))[:, None]
    others[others.all(axis=1), -1] = False
    shape = (len(indices), indices.shape[1] - 1)
    return indices[others].reshape(shape), distances[others].reshape(shape)
