"""The principal coordinates of samples of one space, without their outliers."""

import numpy as np

from scmrec._linalg import Affine, principal_axes, principal_variances, squared_norms, wiener_gains
from scmrec._types import Bools, Floats

# A cell this many times further out than nine in ten would decide every mean and covariance alone.
_FAR = 8
# Wider input is fitted on this many principal axes, which keeps every covariance small.
_MOST_AXES = 100
_PRODUCTS = 2
# The share of the weakest axis's variance that is taken for noise in every axis. The last principal
# components of counts are nothing else, and they change with the seed.
_TAPER = 0.7
# The least variance of an axis, as a share of the first one's.
_LEAST_NOISE = 1e-4


def fit_frame(samples: list[Floats], rng: np.random.Generator) -> Affine:
    """Centred principal coordinates of mean variance 1, with the weakest axes turned down."""
    cells = np.concatenate([sample[inliers(sample)] for sample in samples])
    origin = cells.mean(axis=0, dtype=np.float64).astype(np.float32)
    cells = cells - origin
    unit = float(np.abs(cells).max()) or 1.0
    cells = (cells / unit).astype(np.float32, copy=False)
    if cells.shape[1] <= _MOST_AXES:
        basis = np.eye(cells.shape[1], dtype=np.float32)
    else:
        basis = principal_axes([cells], _MOST_AXES, rng, n_products=_PRODUCTS)[0]
    variances, axes = principal_variances(cells @ basis)
    variances = np.maximum(variances, _LEAST_NOISE * variances[0] or 1)
    signal = wiener_gains(variances, _TAPER * variances[-1])
    scales = np.sqrt(signal / np.mean(signal * variances)) / unit
    return Affine(origin, (basis @ axes * scales).astype(np.float32))


def inliers(points: Floats) -> Bools:
    """Which points are not far outliers: the one rule by which every fit sets cells aside."""
    some = np.sort(points[:: len(points) // 256 + 1].T.copy())
    squares = squared_norms(points - some[:, some.shape[1] // 2].astype(np.float64))
    usual = np.sort(squares)[int(0.9 * (len(squares) - 1))]
    return np.asarray(squares <= (_FAR**2 * usual or np.inf))
