"""Cells as points in Euclidean space."""

from dataclasses import dataclass

import numpy as np

from scmrec._types import Floats, Ints


def squared_norms(points: Floats) -> Floats:
    """The squared length of each row."""
    return np.asarray(np.einsum("...i,...i->...", points, points))


def squared_distances(x: Floats, y: Floats) -> Floats:
    """Squared distances from the rows of `x` to those of `y`, also for stacks of point sets.

    In float32 this is accurate only for points that lie around the origin.
    """
    squared: Floats = x @ np.swapaxes(-2 * y, -1, -2)
    squared += squared_norms(x)[..., :, None]
    squared += squared_norms(y)[..., None, :]
    return np.maximum(squared, 0, out=squared)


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
