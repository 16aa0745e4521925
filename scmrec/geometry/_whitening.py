"""Linear maps that put cells in units of their noise."""

from dataclasses import dataclass

import numpy as np

from scmrec._blocks import map_rows
from scmrec._types import Bools, Floats
from scmrec.geometry._points import squared_norms

# A cell this many times further out than nine in ten would decide every mean and covariance alone.
_FAR = 8
# Wider input is fitted on this many principal axes, which keeps every covariance small.
_MOST_AXES = 100
_POWER_STEPS = 2
# The share of the weakest axis's variance that is taken for noise in every axis. The last principal
# components of counts are nothing else, and they change with the seed.
_TAPER = 0.7
# The least noise, in mean variances of a `Frame`: it bounds the whitening of identical cells.
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Frame:
    """Centred principal coordinates of mean variance 1, with the weakest axes turned down."""

    origin: Floats
    axes: Floats

    def __call__(self, values: Floats) -> Floats:
        return map_rows(lambda rows: (values[rows] - self.origin) @ self.axes, *values.shape)

    def then(self, matrix: Floats) -> "Frame":
        """This frame followed by a linear map."""
        return Frame(self.origin, (self.axes @ matrix).astype(np.float32))

    def undo(self, moves: Floats) -> Floats:
        """Displacements in this frame as displacements of the original coordinates."""
        return np.asarray(moves @ np.linalg.pinv(self.axes.astype(np.float64)), np.float32)


def fit_frame(samples: list[Floats], rng: np.random.Generator) -> Frame:
    """The frame of some samples of one space. Each sample's far outliers take no part."""
    cells = np.concatenate([sample[inliers(sample)] for sample in samples])
    origin = cells.mean(axis=0, dtype=np.float64).astype(np.float32)
    cells = cells - origin
    unit = float(np.abs(cells).max()) or 1.0
    cells = (cells / unit).astype(np.float32, copy=False)
    if cells.shape[1] <= _MOST_AXES:
        basis = np.eye(cells.shape[1], dtype=np.float32)
    else:
        basis = rng.standard_normal((cells.shape[1], _MOST_AXES), np.float32)
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(cells.T @ (cells @ basis))[0]
    variances, axes = np.linalg.eigh(scatter(cells @ basis))
    variances = np.maximum(variances, _LEAST_NOISE * variances[-1] or 1)
    signal = 1 - _TAPER * variances[0] / variances
    scales = np.sqrt(signal / np.mean(signal * variances)) / unit
    return Frame(origin, (basis @ axes * scales).astype(np.float32))


def inliers(points: Floats) -> Bools:
    """Which points are not far outliers."""
    centre = np.median(points[:: len(points) // 256 + 1], axis=0)
    radii = np.sqrt(squared_norms(points - centre.astype(np.float64)))
    return np.asarray(radii <= (_FAR * np.quantile(radii, 0.9, method="lower") or np.inf))


def scatter(residuals: Floats, weights: Floats | None = None) -> Floats:
    """The mean outer product of the rows, in float64. `weights` sum to 1."""
    if weights is None:
        return np.asarray(residuals.T @ residuals, np.float64) / len(residuals)
    return np.asarray((residuals.T * weights) @ residuals, np.float64)


def whitening(noise: Floats, ridge: float) -> Floats:
    """The map that gives a covariance, plus `ridge` times its mean variance, unit variance."""
    variances, axes = np.linalg.eigh(noise)
    return np.asarray(axes / np.sqrt(np.maximum(variances + ridge * variances.mean(), _LEAST_NOISE)))
