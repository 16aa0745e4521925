"""From the plan that won to the places of all cells."""

from dataclasses import replace

import numpy as np

from scmrec._blocks import map_rows
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import barycentric_projection, pairwise_distances, squared_norms
from scmrec._types import Floats
from scmrec.models.gromov._balanced import refine_balanced, with_spread
from scmrec.models.gromov._consensus import Consensus
from scmrec.models.gromov._lift import lift, out_of_sample, profiles
from scmrec.models.gromov._search import search
from scmrec.models.gromov._views import ClusteredSide

# Geometry fixes a cell's place only roughly, so it is spread widely: in squared mean distances.
_BANDWIDTH = 0.02
_PARTNERS = 30
# Places are smoothed on their way to all cells, unless they have been refined cell by cell.
_SMOOTH_RIDGE = 1e-2
_FAITHFUL_RIDGE = 1e-4
# A part follows the plan up to about this many distortions away. Further, its mass was forced there.
_LONGEST_MOVE = 2


def embed_balanced(
    x: ClusteredSide,
    y: ClusteredSide,
    chosen: Consensus,
    other_optima: list[Floats],
    settings: Settings,
    rng: np.random.Generator,
) -> JointEmbedding:
    """Refine cell by cell, where one of the `other_optima` may fit better than the winner among parts."""
    thorough = len(x.points) < 2 * len(x.clusters.members) and settings.limits.batched
    plans = [chosen.plan]
    if thorough and other_optima:
        plans = other_optima + [each.plan for each in search(with_spread(x), with_spread(y), settings, rng)]
    starts = [_lifted(x, y, replace(chosen, plan=plan)) for plan in plans]
    query, reference = (Side(side.blend(chosen.views), side.sample.masses) for side in (x, y))
    refined = refine_balanced(query, reference, starts, settings, rng, thorough=thorough)
    return _extended(x, y, refined, chosen, _FAITHFUL_RIDGE)


def embed_semi_relaxed(
    x: ClusteredSide, y: ClusteredSide, chosen: Consensus, balance: float
) -> JointEmbedding:
    """Each query part moves towards its partners, which lets a free descent keep what the masses told."""
    lifted = _lifted(x, y, chosen)
    moves = barycentric_projection(chosen.plan, y.clusters.means(lifted.y)) - x.clusters.means(lifted.x)
    reach = (_LONGEST_MOVE * chosen.winner.distortion + 1e-3) ** 2
    moves *= np.exp(-np.square(squared_norms(moves) / reach))[:, None] * balance
    moved = JointEmbedding(
        lifted.x + moves[x.clusters.members], lifted.y, bandwidth=_BANDWIDTH, max_partners=_PARTNERS
    )
    return _extended(x, y, moved, chosen, _SMOOTH_RIDGE)


def _lifted(x: ClusteredSide, y: ClusteredSide, chosen: Consensus) -> JointEmbedding:
    """The two samples, in the space of the plan's cost."""
    found = []
    for side, masses in ((x, chosen.plan.sum(axis=1)), (y, chosen.plan.sum(axis=0))):
        points = side.blend(chosen.views)
        centres = side.clusters.means(points)
        found.append(
            profiles(points, centres) / (float(masses @ pairwise_distances(centres) @ masses) or 1.0)
        )
    return JointEmbedding(*lift(found[0], found[1], chosen.plan))


def _extended(
    x: ClusteredSide, y: ClusteredSide, samples: JointEmbedding, chosen: Consensus, ridge: float
) -> JointEmbedding:
    """The joint of all cells, with the agreement of each."""
    placed = out_of_sample(x, np.c_[samples.x, chosen.agreement[x.clusters.members]], ridge)
    return replace(
        samples,
        x=map_rows(lambda rows: np.ascontiguousarray(placed[rows, :-1]), *placed.shape),
        y=out_of_sample(y, samples.y, ridge),
        stability=min(float(x.clusters.masses @ chosen.agreement), 1),
        agreement=np.clip(placed[:, -1], 0, 1),
    )
