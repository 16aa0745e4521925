"""Cells as points in Euclidean space."""

from dataclasses import dataclass

import numpy as np

from scmrec._linalg import squared_distances
from scmrec._types import Floats, Ints


@dataclass(frozen=True)
class Points:
    """The geometry of straight-line distances between the rows of `coordinates`."""

    coordinates: Floats

    def __len__(self) -> int:
        return len(self.coordinates)

    def distances(self, sources: Ints, targets: Ints | slice) -> Floats:
        near = self.coordinates[sources]
        origin = near.mean(axis=0)
        squared = squared_distances(near - origin, self.coordinates[targets] - origin)
        return np.sqrt(squared, out=squared).astype(np.float32, copy=False)
