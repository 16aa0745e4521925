"""The partitioners that come with the package."""

from dataclasses import dataclass

import numpy as np

from scmrec._checks import require_range
from scmrec._types import Bools, Floats, Ints
from scmrec.graph import kmeans, nearest, remoteness
from scmrec.partition._parts import Partitioner, fit_parts


def voronoi(points: Floats, n_parts: int, rng: np.random.Generator) -> Ints:
    """The cells around centres drawn at random, as in the paper's experiments."""
    return nearest(points, points[rng.choice(len(points), n_parts, replace=False)])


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
