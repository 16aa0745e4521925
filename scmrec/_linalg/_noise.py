"""Linear maps that put cells in units of their noise, or turn noisy axes down."""

import numpy as np

from scmrec._types import Floats

# The least variance that whitening believes, for coordinates of about unit size: identical cells have none.
_LEAST_NOISE = 1e-4


def whitening(noise: Floats, ridge: float) -> Floats:
    """The map that gives a covariance, plus `ridge` times its mean variance, unit variance."""
    variances, axes = np.linalg.eigh(noise)
    return np.asarray(axes / np.sqrt(np.maximum(variances + ridge * variances.mean(), _LEAST_NOISE)))


def wiener_gains(variances: Floats, noise: float, least: float = 0.0) -> Floats:
    """The share of each axis's variance that is signal, `1 - noise / variance`, and at least `least`."""
    return np.asarray(np.maximum(1 - noise / np.maximum(variances, 1e-30), least))
