"""Sections whose positions have a third axis, but hardly any depth."""

from dataclasses import dataclass

import numpy as np

from scmrec._linalg import principal_variances
from scmrec._types import Floats
from scmrec.models.spatial._slice import sample_tissue
from scmrec.models.spatial._transform import Transform

# A slice is flat if its depth is under this share of its breadth. It is then about one coarse voxel deep,
# and its expression says nothing of a tilt.
_THIN = 0.1


@dataclass(frozen=True)
class Plane:
    """A point in the middle of a section, and as columns two axes along it and its normal."""

    origin: Floats
    axes: Floats

    def __call__(self, points: Floats) -> Floats:
        return (points - self.origin) @ self.axes[:, :2]


def plane_of(positions: Floats, rng: np.random.Generator) -> Plane | None:
    """The plane of a flat section in three dimensions; None for any other slice."""
    if positions.shape[1] != 3:
        return None
    sample = positions[sample_tissue(positions, rng)]
    variances, axes = principal_variances(sample - sample.mean(axis=0))
    if variances[2] > _THIN**2 * variances[1]:
        return None
    # Right-handed, with the normal upwards, so that a mirror image means the same as in two dimensions.
    normal = axes[:, 2] * np.sign(axes[np.abs(axes[:, 2]).argmax(), 2])
    return Plane(sample.mean(axis=0), np.c_[axes[:, 0], np.cross(normal, axes[:, 0]), normal])


def lift(flat: Transform, query: Plane, reference: Plane) -> Transform:
    """A map from one plane to the other as a map of space. Heights above the plane are only scaled."""
    within = np.diag([0, 0, flat.scale])
    within[:2, :2] = flat.matrix[:2, :2].T
    linear, along = query.axes @ within @ reference.axes.T, reference.axes[:, :2].T
    shift = reference.origin + flat.matrix[:2, 2] @ along - query.origin @ linear
    centres = query.origin + flat.centres @ query.axes[:, :2].T
    return Transform(Transform.of(linear, shift).matrix, centres, flat.weights @ along, flat.width)
