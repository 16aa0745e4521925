"""Lengths, distances and second moments of the rows of a matrix."""

from typing import Any

import numpy as np

from scmrec._types import Floats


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


def pairwise_distances(points: Floats) -> Floats:
    """All distances between a few points around the origin."""
    squared = squared_distances(points, points)
    np.fill_diagonal(squared, 0)
    return np.sqrt(squared, out=squared)


def total_variance(points: Floats, masses: Floats) -> float:
    """The mean squared distance from the mean. `masses` sum to 1."""
    return float(masses @ squared_norms(points - masses @ points))


def scatter(residuals: Floats, weights: Floats | None = None) -> Floats:
    """The mean outer product of the rows, in float64. `weights` sum to 1."""
    if weights is None:
        return np.asarray(residuals.T @ residuals, np.float64) / len(residuals)
    return np.asarray((residuals.T * weights) @ residuals, np.float64)


def barycentric_projection(plans: Any, values: Floats) -> Floats:
    """The mean of `values` under each row of a dense or sparse plan, or of a stack of dense ones."""
    masses = np.maximum(plans.sum(axis=-1), np.float32(1e-30))
    means: Floats = plans @ values
    means /= masses[..., None]
    return means
