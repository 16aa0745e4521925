"""From the plan that won to the places of all cells."""

from dataclasses import replace

import numpy as np

from scmrec._inputs import Settings, Side
from scmrec._joint import Placement
from scmrec._types import Floats
from scmrec.geometry import squared_norms
from scmrec.models.gromov._balanced import refine_balanced, with_spread
from scmrec.models.gromov._consensus import Verdict
from scmrec.models.gromov._lift import extend, lift, profiles
from scmrec.models.gromov._search import distances, images, search
from scmrec.models.gromov._views import Outline

# Geometry fixes a cell's place only roughly, so it is spread widely: this blur is in squared mean distances.
_BANDWIDTH = 0.02
_SUPPORT = 30
# Places are smoothed on their way to all cells, unless they have been refined cell by cell.
_SMOOTH_RIDGE = 1e-2
_FAITHFUL_RIDGE = 1e-4
# A part follows the plan up to about this many distortions away. Further, its mass was forced there.
_LONGEST_PULL = 2


def place_balanced(
    x: Outline,
    y: Outline,
    verdict: Verdict,
    rivals: list[Floats],
    settings: Settings,
    rng: np.random.Generator,
) -> Placement:
    """Refine cell by cell, where one of the `rivals` may fit better than the winner among parts."""
    thorough = len(x.points) < 2 * len(x.parts) and getattr(settings.matcher, "batched", False)
    plans = [verdict.plan]
    if thorough and rivals:
        plans = rivals + [each.plan for each in search(with_spread(x), with_spread(y), settings, rng)]
    starts = [_lifted(x, y, replace(verdict, plan=plan)) for plan in plans]
    ours, theirs = (Side(side.blend(verdict.views), side.sample.masses) for side in (x, y))
    refined = refine_balanced(ours, theirs, starts, settings, rng, thorough=thorough)
    return _extended(x, y, refined, verdict, _FAITHFUL_RIDGE)


def place_relaxed(x: Outline, y: Outline, verdict: Verdict, balance: float) -> Placement:
    """Each query part moves towards its partners, which lets a free descent keep what the masses told."""
    lifted = _lifted(x, y, verdict)
    pull = images(verdict.plan, y.centres(lifted.y)) - x.centres(lifted.x)
    reach = (_LONGEST_PULL * verdict.winner.distortion + 1e-3) ** 2
    pull *= np.exp(-np.square(squared_norms(pull) / reach))[:, None] * balance
    pulled = Placement(lifted.x + pull[x.parts], lifted.y, bandwidth=_BANDWIDTH, support=_SUPPORT)
    return _extended(x, y, pulled, verdict, _SMOOTH_RIDGE)


def _lifted(x: Outline, y: Outline, verdict: Verdict) -> Placement:
    """The two samples, in the space of the plan's cost."""
    found = []
    for side, masses in ((x, verdict.plan.sum(axis=1)), (y, verdict.plan.sum(axis=0))):
        points = side.blend(verdict.views)
        centres = side.centres(points)
        found.append(profiles(points, centres) / (float(masses @ distances(centres) @ masses) or 1.0))
    return Placement(*lift(found[0], found[1], verdict.plan))


def _extended(x: Outline, y: Outline, samples: Placement, verdict: Verdict, ridge: float) -> Placement:
    """The placement of all cells, with the agreement of each."""
    placed = extend(x, np.c_[samples.x, verdict.agreement[x.parts]], ridge)
    return replace(
        samples,
        x=np.ascontiguousarray(placed[:, :-1]),
        y=extend(y, samples.y, ridge),
        stability=min(float(x.masses @ verdict.agreement), 1),
        agreement=np.clip(placed[:, -1], 0, 1),
    )
