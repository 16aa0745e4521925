"""The smooth warp: a Gaussian process on the displacements, fitted from coarse to fine."""

import numpy as np

from scmrec._linalg import squared_norms, total_variance
from scmrec._types import Floats
from scmrec.graph import spread_centres
from scmrec.models.spatial._level import Level
from scmrec.models.spatial._transform import Transform, cauchy_kernel

# Inducing points. The kernel is wide, so more would change nothing.
_CENTRES = 100
# The kernel's width and the prior's standard deviation, in root mean square radii of the query.
_WIDTH, _AMPLITUDE = 1.2, 0.2
# Smoothing makes this many neighbouring probes one observation.
_REDUNDANCY = 10.0
# Steps at each level, which end once no probe moves by this share of the pitch.
_STEPS, _SETTLED = 10, 0.03


def fit_warp(motion: Transform, levels: list[Level], rng: np.random.Generator) -> Transform:
    """The motion with the most probable warp on top of it."""
    probes = levels[-1].probes
    radius = total_variance(probes, np.full(len(probes), 1 / len(probes))) ** 0.5
    centres, width = spread_centres(probes, _CENTRES, rng), _WIDTH * radius
    # In this basis the prior on the coefficients is a standard normal.
    variances, axes = np.linalg.eigh(cauchy_kernel(centres, centres, width))
    kept = variances > 1e-6 * variances[-1]
    to_weights = _AMPLITUDE * radius * axes[:, kept] / np.sqrt(variances[kept])
    coefficients = np.zeros((to_weights.shape[1], probes.shape[1]))
    for level in levels:
        moved, basis = motion(level.probes), cauchy_kernel(level.probes, centres, width) @ to_weights
        for _ in range(_STEPS):
            step = _step(level, (moved + basis @ coefficients)[None], basis, coefficients)
            length = np.sqrt(squared_norms(basis @ step).max()) / level.pitch
            coefficients += step / max(length, 1)
            if length < _SETTLED:
                break
    return Transform(motion.matrix, centres, to_weights @ coefficients, width)


def _step(level: Level, places: Floats, basis: Floats, coefficients: Floats) -> Floats:
    """One Gauss-Newton step on the residuals and the prior."""
    (pull,), (curvature,) = level.linearise(places)
    axes = range(places.shape[-1])
    blocks = {(a, b): (basis.T * curvature[:, a, b]) @ basis for a in axes for b in axes if a <= b}
    hessian = np.block([[blocks[min(a, b), max(a, b)] for b in axes] for a in axes])
    gradient = basis.T @ pull - _REDUNDANCY * coefficients
    step = np.linalg.solve(hessian + _REDUNDANCY * np.eye(len(hessian)), gradient.T.ravel())
    return step.reshape(len(axes), -1).T
