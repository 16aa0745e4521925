"""Refinement for a balanced coupling: steps of Gromov-Wasserstein between the cells themselves."""

from dataclasses import replace

import numpy as np

from scmrec._blocks import map_rows
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import squared_norms
from scmrec._types import Floats
from scmrec.geometry import build_geometry, coordinates
from scmrec.models._clusters import Clusters
from scmrec.models.gromov._lift import profiles
from scmrec.models.gromov._views import ClusteredSide
from scmrec.recursion import descend

_AXES = 48
_LANDMARKS = 256
# The starts that outlive each round. Rounds after the first pay only where the sample is most cells.
_KEPT = (3, 2, 1, 1, 1)
# In squared mean distances. A larger epsilon adds to the distortion.
_BANDWIDTH = 1e-4


def with_spread(side: ClusteredSide) -> Clusters:
    """Parts as far apart as their cells typically are: each part's radius gets an axis of its own."""
    points = side.views[0].points
    centres = side.clusters.means(points)
    radii = np.sqrt(side.clusters.means(squared_norms(points - centres[side.clusters.members])[:, None]))
    return replace(side.clusters, centres=np.c_[centres, np.diag(radii[:, 0])])


def refine_balanced(
    x: Side,
    y: Side,
    starts: list[JointEmbedding],
    settings: Settings,
    rng: np.random.Generator,
    *,
    thorough: bool,
) -> JointEmbedding:
    """From the best of the starts, alternate between the coupling and the linear map of its Gromov cost.

    A side's distances are `m_i + m_k - f_i . f_k` up to a constant, with `m` the mean distance from
    a cell. Under a balanced coupling `P`, matching i to j then costs `-2 (f_i F'PG g_j + m_i n_j)`
    and terms for each cell alone: a squared distance along the singular vectors of `F'PG`.
    """
    (f, m), (g, n) = _factors(x, rng), _factors(y, rng)

    def step(joint: JointEmbedding) -> tuple[float, JointEmbedding]:
        """The part of the Gromov cost that the joint's coupling saves, and the next joint."""
        coupling = descend(replace(joint, bandwidth=_BANDWIDTH), x, y, settings, rng)
        left, strengths, right = np.linalg.svd((f.T @ (coupling @ g)).astype(np.float32), full_matrices=False)
        u, v = (axes[:, :_AXES] * np.sqrt(strengths[:_AXES]) for axes in (left, right.T))
        saving = float(strengths @ strengths + 2 * m @ (coupling @ n))
        return saving, JointEmbedding(np.c_[m, f @ u], np.c_[n, g @ v], bandwidth=_BANDWIDTH)

    for n_kept in _KEPT if thorough else (1,):
        results = sorted(map(step, starts), key=lambda result: -result[0])
        starts = [joint for _, joint in results[:n_kept]]
    return starts[0]


def _factors(side: Side, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """`f` and `m`, for distances scaled to mean 1. The root of a Euclidean distance is Euclidean."""
    points, weights = side.values, side.weights.astype(np.float32)
    means = map_rows(lambda rows: profiles(points[rows], points) @ weights, len(points), len(points))
    unit = float(weights @ means) or 1.0
    roots = build_geometry(points, lambda u, v: np.sqrt(profiles(u, v) * (2 / unit)), rng)
    factors = coordinates(roots, rng, n_landmarks=_LANDMARKS)
    return factors - weights @ factors, means / unit - 1
