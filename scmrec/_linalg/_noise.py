"""Linear maps that put cells in units of their noise, or turn noisy axes down."""

import numpy as np

from scmrec._types import Floats

# The least variance that whitening believes, for coordinates of about unit size: identical cells have none.
_LEAST_NOISE = 1e-4


def whitening(noise: Floats, ridge: float) -> Floats:
    """The map that gives a covariance, plus `ridge` times its mean variance, unit variance."""
    added = ridge * noise.diagonal().mean()
    if added < _LEAST_NOISE:
        added = max(added, _LEAST_NOISE - np.linalg.eigvalsh(noise)[0])
    return _inverse_factor(noise, float(added))


def triangular_whitening(noise: Floats, ridge: float) -> Floats:
    """`whitening` that adds the least variance whatever the covariance has, and so needs no eigenvalue."""
    return _inverse_factor(noise, max(ridge * float(noise.diagonal().mean()), _LEAST_NOISE))


def _inverse_factor(noise: Floats, added: float) -> Floats:
    """The upper inverse Cholesky factor of `noise + added * I`, in a tenth of an eigenbasis's time."""
    from scipy.linalg.lapack import dtrtri

    return np.asarray(dtrtri(np.linalg.cholesky(noise + added * np.eye(len(noise))), lower=True)[0].T)


def wiener_gains(variances: Floats, noise: float, least: float = 0.0) -> Floats:
    """The share of each axis's variance that is signal, `1 - noise / variance`, and at least `least`."""
    return np.asarray(np.maximum(1 - noise / np.maximum(variances, 1e-30), least))
