"""The partitioners that come with the package."""

from dataclasses import dataclass

import numpy as np

from scmrec._checks import require_range
from scmrec._linalg import squared_norms
from scmrec._types import Bools, Floats, Ints
from scmrec.partition._parts import Partitioner, fit_parts, nearest, part_means, remoteness

# Parts need to be compact, not optimal: further rounds move few cells.
_LLOYD_ROUNDS = 4


def voronoi(points: Floats, n_parts: int, rng: np.random.Generator) -> Ints:
    """The cells around centres drawn at random, as in the paper's experiments."""
    return nearest(points, points[rng.choice(len(points), n_parts, replace=False)])


def kmeans(points: Floats, n_parts: int, rng: np.random.Generator) -> Ints:
    """A few rounds of k-means from a k-means++ start."""
    points = points - points.mean(axis=0)
    labels = nearest(points, points[_spread_seeds(points, n_parts, rng)])
    for _ in range(_LLOYD_ROUNDS):
        filled = np.bincount(labels, minlength=n_parts) > 0
        labels = nearest(points, part_means(points, labels, n_parts)[filled])
    return labels


def hierarchical(points: Floats, n_parts: int, rng: np.random.Generator) -> Ints:
    """Ward's agglomerative clustering, cut at `n_parts`."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import pdist

    return np.asarray(fcluster(linkage(pdist(points), "ward"), n_parts, "maxclust"))


@dataclass(frozen=True)
class Cover:
    """An overlapping cover: each part of `partitioner` also takes the cells just beyond its border.

    Parameters
    ----------
    partitioner
        What draws the parts.
    overlap
        How many parts beyond its own a cell lies in, on average.
    """

    partitioner: Partitioner = kmeans
    overlap: float = 0.5

    def __post_init__(self) -> None:
        require_range("overlap", self.overlap, 0, 4)

    def __call__(self, points: Floats, n_parts: int, rng: np.random.Generator) -> Bools:
        parts = fit_parts(self.partitioner, points, n_parts, rng)
        scores = remoteness(points, parts.centres)
        margins = scores - scores.min(axis=1, keepdims=True)
        members: Bools = margins < np.quantile(margins, min(1, (1 + self.overlap) / len(parts)))
        members[np.arange(len(points)), parts.labels] = True
        return members


def _spread_seeds(points: Floats, n_seeds: int, rng: np.random.Generator) -> list[int]:
    """k-means++: draw each seed in proportion to its squared distance from the seeds so far."""
    norms = squared_norms(points)
    gaps = np.full(len(points), np.inf)
    seeds = [int(rng.integers(len(points)))]
    for draw in rng.random(n_seeds - 1):
        last = seeds[-1]
        np.minimum(gaps, np.abs(points @ (-2 * points[last]) + norms + norms[last]), out=gaps)
        running = gaps.cumsum()
        seeds.append(int(running.searchsorted(draw * running[-1])))
    return seeds
