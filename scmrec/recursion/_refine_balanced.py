"""Refinement for a balanced coupling: steps of Gromov-Wasserstein between the cells themselves."""

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._types import Floats
from scmrec.geometry import build_geometry, coordinates
from scmrec.recursion._descent import descend
from scmrec.recursion._inputs import Settings, Side
from scmrec.recursion._lift import profiles
from scmrec.recursion._placement import Placement

_AXES = 48
_LANDMARKS = 256
# Most of the gain comes in the first round. The others pay only where the sample is nearly all cells.
_ROUNDS = 5


def refine_balanced(
    x: Side, y: Side, start: Placement, settings: Settings, rng: np.random.Generator, *, thorough: bool
) -> Placement:
    """Alternate between the coupling and the linear map that stands for its Gromov cost.

    A side's distances are `m_i + m_k - f_i . f_k` up to a constant, with `m` the mean distance from
    a cell. Under a balanced coupling `P`, matching i to j then costs `-2 (f_i F'PG g_j + m_i n_j)`
    and terms for each cell alone: a squared distance along the singular vectors of `F'PG`.
    """
    (f, m), (g, n) = _factors(x, rng), _factors(y, rng)
    placement = start
    for _ in range(_ROUNDS if thorough and getattr(settings.matcher, "batched", False) else 1):
        coupling = descend(placement, x, y, settings, rng)
        left, strengths, right = np.linalg.svd((f.T @ (coupling @ g)).astype(np.float32), full_matrices=False)
        roots = np.sqrt(strengths)
        placement = Placement(
            np.c_[m, f @ (left * roots)[:, :_AXES]], np.c_[n, g @ (right.T * roots)[:, :_AXES]]
        )
    return placement


def _factors(side: Side, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """`f` and `m`, for distances scaled to mean 1. The root of a Euclidean distance is Euclidean."""
    points, weights = side.values, side.weights.astype(np.float32)
    landmarks = sample_rows(len(points), 2 * _LANDMARKS, rng)
    means = profiles(points, points[landmarks]) @ (weights[landmarks] / weights[landmarks].sum())
    unit = float(weights @ means) or 1.0
    roots = build_geometry(points, lambda u, v: np.sqrt(profiles(u, v) * (2 / unit)), rng)
    factors = coordinates(roots, rng, n_landmarks=_LANDMARKS)
    return factors - weights @ factors, means / unit - 1
