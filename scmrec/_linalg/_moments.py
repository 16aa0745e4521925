"""Lengths, distances and second moments of the rows of a matrix."""

from typing import Any

import numpy as np

from scmrec._blocks import kernel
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


def with_norms(points: Floats, origin: Floats | float = 0.0) -> Floats:
    """Rows `(x, |x|^2, 1)` of the points around `origin`, in float32."""
    rows = np.empty((len(points), points.shape[1] + 2), np.float32)
    _fill_with_norms(
        np.ascontiguousarray(points, np.float32), np.full(points.shape[1], origin, np.float32), rows
    )
    return rows


def distance_table(points: Floats, origin: Floats | float = 0.0) -> Floats:
    """Rows `(-2 y, 1, |y|^2)`: one product with `with_norms` then gives squared distances."""
    rows = with_norms(points, origin)
    norms = rows[:, -2].copy()
    rows *= -2
    rows[:, -2], rows[:, -1] = 1, norms
    return rows


@kernel
def _fill_with_norms(points: Floats, origin: Floats, rows: Floats) -> None:
    for i in range(len(points)):
        norm = np.float32(0)
        for j in range(len(origin)):
            rows[i, j] = value = points[i, j] - origin[j]
            norm += value * value
        rows[i, len(origin)], rows[i, len(origin) + 1] = norm, 1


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
