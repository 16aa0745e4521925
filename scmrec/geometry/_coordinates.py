"""Coordinates for any geometry, from its distances to a few landmarks."""

import numpy as np

from scmrec._blocks import map_rows, sample_rows
from scmrec._types import Floats
from scmrec.geometry._base import Geometry
from scmrec.geometry._points import Points

# Axes whose variance is under this share of the first's hold only float32's rounding.
_FLAT = 1e-6


def coordinates(cells: Geometry, rng: np.random.Generator, *, n_landmarks: int = 256) -> Floats:
    """Points whose straight-line distances are close to the geometry's.

    This is landmark scaling (de Silva and Tenenbaum), on at most a quarter as many axes as there are
    landmarks. It is exact for Euclidean distances of that many dimensions.
    """
    if isinstance(cells, Points):
        return cells.coordinates
    landmarks = sample_rows(len(cells), n_landmarks, rng)
    squared = np.square(cells.distances(landmarks, landmarks), dtype=np.float64)
    squared = (squared + squared.T) / 2
    means = squared.mean(axis=0)
    variances, axes = np.linalg.eigh((means + means[:, None] - means.mean() - squared) / 2)
    kept = np.flatnonzero(variances > _FLAT * max(variances[-1], 0))[::-1][: n_landmarks // 4]
    if len(kept) == 0:
        return np.zeros((len(cells), 1), np.float32)
    projection = axes[:, kept] / (2 * np.sqrt(variances[kept]))

    def place(rows: slice) -> Floats:
        profiles = np.square(cells.distances(landmarks, rows).T, dtype=np.float64)
        return np.asarray((means - profiles) @ projection, np.float32)

    return map_rows(place, len(cells), len(landmarks))
