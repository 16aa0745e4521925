"""The paper's baseline: one call of the matcher on all cells, with no recursion."""

import numpy as np
from scipy.sparse import csr_array

from scmrec._anchors import bind_anchors
from scmrec._checks import require_memory
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import barycentric_projection, squared_distances
from scmrec._types import Floats
from scmrec.geometry import Geometry, Points, build_geometry
from scmrec.matchers import Problem, solve
from scmrec.recursion import Piece, assemble, thin

# A solver holds about this many bytes for each entry of the plan and of the distance matrices.
_BYTES_AN_ENTRY = 32
_EPSILON = 0.005
_STEPS = 50
_ALPHA = 0.5
# A geometry without coordinates is shown by its distances to this many cells.
_PROFILE = 32


def require_direct_fits(n: int, m: int, mode: str) -> None:
    """Refuse a solve without recursion whose matrices cannot be held."""
    entries = n * m + (0 if mode == "wasserstein" else (n * n + m * m) // 2)
    request = f"Matching {n:,} cells to {m:,} without recursion"
    require_memory(_BYTES_AN_ENTRY * entries, request, "Use recursive=True, or a sample of the cells.")


def match_directly(
    query: Side, reference: Side, settings: Settings, rng: np.random.Generator
) -> tuple[csr_array, JointEmbedding]:
    """Solve the whole Gromov or fused problem, from the independent coupling."""
    limit = settings.limits.max_points or np.inf
    if max(len(query), len(reference)) > limit:
        raise ValueError(
            f"The matcher takes at most {limit} points a side, and recursive=False would give it "
            f"{len(query):,} and {len(reference):,}. Keep the recursion on, or choose another matcher."
        )
    gx, gy = (
        build_geometry(side.values, "euclidean" if side.metric == "auto" else side.metric, rng)
        for side in (query, reference)
    )
    cost = _cross_cost(query, reference)
    problem = Problem(
        a=query.weights,
        b=reference.weights,
        cost=cost,
        dx=_unit_distances(gx, query.weights),
        dy=_unit_distances(gy, reference.weights),
        alpha=1.0 if cost is None else _ALPHA if settings.alpha is None else settings.alpha,
        balance=settings.balance_or(1.0),
        epsilon=settings.epsilon or _EPSILON,
        steps=_STEPS,
    )
    entries = thin(solve(settings.matcher, problem), problem, JointEmbedding.max_partners)
    coupling = assemble([Piece(np.arange(len(query)), *entries)], query.weights, len(reference))
    landmarks = np.arange(0, len(gy), -(-len(gy) // _PROFILE))
    y = gy.coordinates if isinstance(gy, Points) else gy.distances(landmarks, slice(None)).T
    x = barycentric_projection(coupling, y).astype(np.float32)
    return coupling, JointEmbedding(x, y, balance=problem.balance, geometries=(gx, gy))


def _unit_distances(cells: Geometry, weights: Floats) -> Floats:
    distances = cells.distances(np.arange(len(cells)), slice(None))
    return distances / np.float32(weights @ distances @ weights or 1)


def _cross_cost(query: Side, reference: Side) -> Floats | None:
    if query.shared is not None and reference.shared is not None:
        cost = squared_distances(query.shared, reference.shared)
        cost /= cost.mean() or 1
    elif query.labels is not None:
        cost = np.zeros((len(query), len(reference)), np.float32)
    else:
        return None
    bind_anchors(cost, query.labels, reference.labels)
    return cost
