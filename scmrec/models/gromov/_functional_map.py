"""Refinement of expression against positions, where neighbourhoods carry over and lengths do not."""

import numpy as np

from scmrec._inputs import Settings
from scmrec._linalg import squared_distances
from scmrec._types import Floats
from scmrec.graph import neighbor_matrix, neighbors
from scmrec.matchers import Problem, solve
from scmrec.models.gromov._masses import shared_cost
from scmrec.models.gromov._views import ClusteredSide

# A narrow graph, since expression that recurs along a tissue joins far places in a wider one.
_NEIGHBORS = 6
_MODES = 30
_FEWEST_CELLS = 10 * _MODES
_ROUNDS = 20
# The epsilon, as a share of the mean cost.
_EPSILON = 0.004


def functional_map(
    x: ClusteredSide, y: ClusteredSide, plan: Floats, settings: Settings, rng: np.random.Generator
) -> Floats:
    """Alternate between the plan and a linear map of the two graphs' slowest modes.

    That undoes the twists by which Gromov-Wasserstein absorbs an uneven stretch. The plan stays as
    it is where a side is small, or its graph is in pieces.
    """
    f, g = _modes(x, rng), _modes(y, rng)
    if f is None or g is None:
        return plan
    cost = shared_cost(x, y)
    for _ in range(_ROUNDS):
        left, strengths, right = np.linalg.svd(f.T @ plan @ g)
        gaps = squared_distances(f @ left * np.sqrt(strengths), g @ right.T * np.sqrt(strengths))
        gaps /= gaps.mean()
        if cost is not None:
            gaps += cost
        plan = solve(
            settings.matcher, Problem(a=x.clusters.masses, b=y.clusters.masses, cost=gaps, epsilon=_EPSILON)
        )
    return plan


def _modes(side: ClusteredSide, rng: np.random.Generator) -> Floats | None:
    """The parts' commute-time coordinates: the walk's eigenvectors, over the roots of their rates."""
    from scipy.sparse import diags_array
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import eigsh

    points = side.views[0].points
    if len(points) < _FEWEST_CELLS:
        return None
    near = neighbors(points, _NEIGHBORS, rng=rng)[0]
    graph = neighbor_matrix(near, np.ones(near.shape), len(points))
    if connected_components(graph, directed=False)[0] > 1:
        return None
    graph = graph + graph.T
    roots = diags_array(graph.sum(axis=1) ** -0.5)
    values, vectors = eigsh(
        roots @ graph @ roots, _MODES + 1, which="LA", v0=rng.random(len(points)), tol=1e-4
    )
    modes = (roots @ vectors)[:, :-1] / np.sqrt(1 - values[:-1])
    return side.clusters.means((modes / modes.std()).astype(np.float32))
