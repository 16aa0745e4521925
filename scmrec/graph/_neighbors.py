"""The one neighbour search: exact for few points, and among nearby parts for many."""

import numpy as np
from scipy import sparse

from scmrec._blocks import parallel_map, sample_rows
from scmrec._types import Floats, Ints
from scmrec.graph._exact import exact_neighbors

# Each query is compared with this many points. Up to twice as many, comparing with all is as fast.
_CANDIDATES = 8192
# Points in a part: few enough to share their surroundings, and enough to keep BLAS busy.
_PART_SIZE = 256
# Each query votes for this many parts to search.
_VOTES = 16
_LLOYD_STEPS = 3
_SAMPLE_PER_CENTRE = 32


def neighbors(
    points: Floats, k: int, *, queries: Floats | None = None, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Find each query's `k` nearest rows of `points`, or all of them if there are fewer.

    Without `queries`, find each point's nearest other points. Returns int32 indices and float32
    distances, nearest first. The search is exact up to 16,384 points; the distances always are.
    """
    wanted = min(k + (queries is None), len(points))
    asking = points if queries is None else queries
    budget = max(_CANDIDATES, 8 * wanted)
    if wanted == 0 or len(asking) == 0:
        indices, distances = (np.empty((len(asking), wanted), kind) for kind in (np.int32, np.float32))
        return indices, distances
    if len(points) <= 2 * budget or len(asking) <= _PART_SIZE:
        found = exact_neighbors(points, asking, wanted)
    else:
        found = _search_parts(points, asking, wanted, budget, rng)
    return _without_self(*found) if queries is None else found


def group_means(values: Floats, labels: Ints) -> Floats:
    """The mean row of each label that occurs, in the labels' order."""
    sizes = np.bincount(labels)
    shares = sparse.csr_array((1 / sizes[labels], (labels, np.arange(len(labels)))))
    return np.asarray(shares[sizes > 0] @ values, dtype=values.dtype)


def spread_centres(points: Floats, n_centres: int, rng: np.random.Generator) -> Floats:
    """At most `n_centres` centres that cover the points: a few steps of k-means on a sample."""
    sample = points[sample_rows(len(points), _SAMPLE_PER_CENTRE * n_centres, rng)]
    centres = sample[sample_rows(len(sample), n_centres, rng)]
    for _ in range(_LLOYD_STEPS):
        centres = group_means(sample, exact_neighbors(centres, sample, 1)[0][:, 0])
    return centres


def _search_parts(
    points: Floats, queries: Floats, k: int, budget: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Split the points into parts; the queries of one part search the parts that they vote for."""
    centres = spread_centres(points, min(len(points) // _PART_SIZE, 2 * int(len(points) ** 0.5)), rng)
    votes = exact_neighbors(centres, queries, min(_VOTES, len(centres)))[0]
    homes = votes[:, 0] if queries is points else exact_neighbors(centres, points, 1)[0][:, 0]
    members, askers = _members(homes, len(centres)), _members(votes[:, 0], len(centres))
    sizes = np.bincount(homes, minlength=len(centres))
    indices = np.empty((len(queries), k), np.int32)
    distances = np.empty((len(queries), k), np.float32)

    def search(part: int) -> None:
        rows = askers[part]
        worth = np.tile(np.arange(1, votes.shape[1] + 1) ** -2.0, len(rows))
        support = np.bincount(votes[rows].ravel(), worth, len(centres))
        support[part] = np.inf
        ranked = np.lexsort((np.linalg.norm(centres - centres[part], axis=1), -support))
        chosen = ranked[: np.searchsorted(np.cumsum(sizes[ranked]), budget) + 1]
        # The cut matters only where a part could not be split, as with identical points.
        candidates = np.concatenate([members[other] for other in chosen])[: 2 * budget]
        found, distances[rows] = exact_neighbors(points[candidates], queries[rows], k)
        indices[rows] = candidates[found]

    list(parallel_map(search, [part for part, rows in enumerate(askers) if len(rows)]))
    return indices, distances


def _members(labels: Ints, n_labels: int) -> list[Ints]:
    ends = np.cumsum(np.bincount(labels, minlength=n_labels))
    return list(np.split(np.argsort(labels, kind="stable"), ends[:-1]))


def _without_self(indices: Ints, distances: Floats) -> tuple[Ints, Floats]:
    """Drop each row's own index, or its last one where duplicates have crowded the row itself out."""
    others = indices != np.arange(len(indices))[:, None]
    others[others.all(axis=1), -1] = False
    shape = (len(indices), indices.shape[1] - 1)
    return indices[others].reshape(shape), distances[others].reshape(shape)
