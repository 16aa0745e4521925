"""A side in clusters: weighted centroids, and how far two plans between them agree."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scmrec._linalg import pairwise_distances, squared_norms
from scmrec._types import Floats, Ints
from scmrec.graph import part_means

# Two plans agree on a cluster if they send it to within about this share of the mean distance.
_NEAR = 0.5


@dataclass(frozen=True)
class Clusters:
    """Weighted points, each in one cluster. No cluster is empty."""

    #: The cluster of each point, and the points' masses, which sum to 1.
    members: Ints
    weights: Floats
    #: Each cluster's centroid and mass.
    centres: Floats
    masses: Floats
    #: The mean squared distance of a point from its centroid.
    inertia: float

    @classmethod
    def of(cls, points: Floats, members: Ints, weights: Floats) -> Self:
        """The clusters that `members` number from 0."""
        masses = np.bincount(members, weights)
        centres = part_means(points, members, len(masses), weights)
        return cls(
            members, weights, centres, masses, float(weights @ squared_norms(points - centres[members]))
        )

    def __len__(self) -> int:
        return len(self.masses)

    def means(self, values: Floats) -> Floats:
        """Each cluster's mean of other values of the same points."""
        return part_means(values, self.members, len(self), self.weights)

    def on(self, points: Floats) -> Self:
        """The same clusters in other coordinates."""
        return self.of(points, self.members, self.weights)

    def scaled(self) -> Self:
        """The clusters around the origin, with a mean distance of 1."""
        centres = self.centres - self.masses.astype(np.float32) @ self.centres
        unit = float(self.masses @ pairwise_distances(centres) @ self.masses) or 1.0
        return replace(self, centres=centres / unit, inertia=self.inertia / unit**2)

    def kernel(self, width: float) -> Floats:
        """A Gaussian kernel between the centroids, whose squared width is given in `inertia`."""
        exponents = pairwise_distances(self.centres) ** 2 / max(width * self.inertia, 1e-6)
        return np.asarray(np.exp(-np.minimum(exponents, 40)))


def agreement(first: Floats, second: Floats) -> Floats:
    """From 0 to 1 for each cluster, how close two barycentric projections on scaled centroids lie."""
    return np.asarray(np.exp(-np.square(np.square(first - second).sum(axis=-1) / _NEAR**2)))
