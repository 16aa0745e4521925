"""How far a coupling bends distances: `(sum P_ij P_kl |dx_ik - dy_jl|^p)^(1/p)`, exact or sampled."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from scmrec._types import Floats, Ints
from scmrec.geometry import Geometry
from scmrec.metrics._exact import exact_distortion, power_mean
from scmrec.metrics._pairs import as_masses, draw, marginals, sample_pairs

# Draws are compared within groups of this size. The error comes from which matches are drawn, hardly
# from how many others each is compared with, so many small groups beat one large one at the same cost.
_GROUP = 128
# The standard error is the spread between groups, which takes this many to tell.
_FEWEST_GROUPS = 16


@dataclass(frozen=True)
class Estimate:
    """A figure with its standard error, which is 0 where it is exact. `float()` gives the figure."""

    #: The figure.
    value: float
    #: How much it would vary from one sample to the next.
    standard_error: float = 0.0

    def __float__(self) -> float:
        return self.value


def sampled_distortion(
    coupling: csr_array,
    gx: Geometry,
    gy: Geometry,
    *,
    n_pairs: int | None = 4096,
    rng: np.random.Generator,
    p: float = 2,
    weights: tuple[Floats | None, Floats | None] = (None, None),
    scaled: bool = True,
) -> Estimate:
    """The distortion between two geometries, from `n_pairs` matches drawn by their mass.

    It is exact if `n_pairs` is None, or if that costs no more. With `scaled`, each side's distances are
    divided by their mean over all of its cells, taken by `weights`. This is the unchecked core of
    `distortion`.
    """
    masses = (as_masses(weights[0], len(gx)), as_masses(weights[1], len(gy))) if scaled else None
    if n_pairs is None or max(len(gx), len(gy), 0 if p == 2 else coupling.nnz) ** 2 <= n_pairs * _GROUP:
        return Estimate(exact_distortion(coupling, gx, gy, p, masses))
    n_groups = max(_FEWEST_GROUPS, n_pairs // _GROUP)
    size = max(2, n_pairs // n_groups)
    rows, columns = (cells.reshape(n_groups, size) for cells in sample_pairs(coupling, n_groups * size, rng))
    x_means: Floats = np.ones(n_groups)
    y_means: Floats = np.ones(n_groups)
    if masses is None:
        dx, dy = _within(gx, rows), _within(gy, columns)
    else:
        a, b = marginals(coupling)
        dx, x_means = _within_and_means(gx, rows, a, masses[0], rng)
        dy, y_means = _within_and_means(gy, columns, b, masses[1], rng)

    def each_group(x_units: Floats, y_units: Floats) -> Floats:
        groups = zip(
            dx,
            np.where(x_units, x_units, 1).tolist(),
            dy,
            np.where(y_units, y_units, 1).tolist(),
            strict=True,
        )
        return np.array([power_mean(abs(x / u - y / v), 1 / (size * (size - 1)), p) for x, u, y, v in groups])

    pooled = each_group(np.full(n_groups, x_means.mean()), np.full(n_groups, y_means.mean()))
    return Estimate(
        power_mean(pooled, 1 / n_groups, p), estimate_of(each_group(x_means, y_means), p).standard_error
    )


def estimate_of(lengths: Floats, p: float) -> Estimate:
    """The power mean of independent draws, with its standard error by the delta method."""
    value = power_mean(lengths, 1 / len(lengths), p)
    if value == 0:
        return Estimate(0.0)
    return Estimate(value, value * float(np.std((lengths / value) ** p, ddof=1)) / (p * len(lengths) ** 0.5))


def _within(cells: Geometry, groups: Ints) -> Floats:
    """The distances within each group of cells: `(groups, size, size)`."""
    distances = np.stack([cells.distances(group, group) for group in groups])
    distances[groups[:, :, None] == groups[:, None, :]] = 0
    return distances


def _within_and_means(
    cells: Geometry, groups: Ints, drawn_by: Floats, masses: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The distances within each group, and each group's estimate of the side's mean distance.

    The mean is taken on the same cells, with as few replaced as make them a draw from `masses`.
    The two errors then cancel, so that an isometry scores 0 and not the noise of the mean.
    """
    distances = fair = _within(cells, groups)
    surplus = rng.random(groups.shape) * drawn_by[groups] > masses[groups]
    if surplus.any():
        evened = groups.copy()
        evened[surplus] = draw(np.maximum(masses - drawn_by, 0), int(surplus.sum()), rng)
        fair = _within(cells, evened)
    size = groups.shape[1]
    return distances, fair.sum(axis=(1, 2), dtype=np.float64) / (size * (size - 1))
