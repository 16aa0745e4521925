"""Gromov mode's top level: compare the two geometries, and place both sides in one space."""

from dataclasses import replace

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._types import Floats
from scmrec.geometry import squared_norms
from scmrec.recursion._consensus import Verdict, judge
from scmrec.recursion._gromov_shares import anchored_labels, shared_cost
from scmrec.recursion._gromov_trials import find_candidates, n_views
from scmrec.recursion._gromov_views import Outline, outline
from scmrec.recursion._inputs import Settings, Side
from scmrec.recursion._lift import extend, lift, profiles
from scmrec.recursion._placement import Placement
from scmrec.recursion._refine_balanced import refine_balanced
from scmrec.recursion._refine_rigid import place_copy
from scmrec.recursion._refine_smooth import refine_smooth
from scmrec.recursion._search import Cloud, distances, images

_PARTS = 96
# Geometry fixes a cell's place only roughly, so it is spread widely: this blur is in squared mean distances.
_BANDWIDTH = 0.02
_SUPPORT = 30
# Places are smoothed on their way to all cells, unless they have been refined cell by cell.
_SMOOTH_RIDGE = 1e-2
_FAITHFUL_RIDGE = 1e-4
# A part follows the plan up to about this many distortions away. Further, its mass was forced there.
_LONGEST_PULL = 2
# A stability under this is reported. Evened masses with no anchors rest on a guess at the groups.
_STABLE = 0.8
_STABLE_ON_A_GUESS = 0.9


def place_gromov(query: Side, reference: Side, settings: Settings, rng: np.random.Generator) -> Placement:
    """Place two sides that share no coordinates."""
    x, y = _outlines(query, reference, settings, rng)
    candidates = find_candidates(x, y, settings, rng)
    centres = Cloud(y.centres(y.blend(np.ones(n_views(x, y)))), y.masses).scaled().centres
    verdict = judge(candidates, x.masses, centres)

    anchored = len(anchored_labels(x, y)) > 0
    if n_views(x, y) > 1 and x.spatial != y.spatial and not (anchored or verdict.guessed):
        cost = shared_cost(x, y)
        verdict = replace(verdict, plan=refine_smooth(x, y, verdict.plan, cost, settings, rng))
    plain = [each.plan for each in candidates if each.view == 0 and not each.evened]
    guided = anchored or x.shared is not None
    copy = place_copy(x, y, [verdict.plan] if guided else plain, rng, by_axes=not guided)
    placement = copy or _place_lifted(x, y, verdict, settings, rng)
    names = (side.view(0 if copy else verdict.winner.view).name for side in (x, y))
    notes = {
        "metric": " against ".join(dict.fromkeys(names)),
        "masses": "evened" if verdict.winner.evened and not copy else "as given",
        "refinement": "rigid" if copy else "lift",
    }
    least = _STABLE_ON_A_GUESS if verdict.guessed and not guided else _STABLE
    doubts = (_unstable(placement.stability, anchored),) if placement.stability < least else ()
    return replace(placement, geometries=(x.geometry, y.geometry), notes=notes, doubts=doubts)


def _outlines(query: Side, reference: Side, settings: Settings, rng: np.random.Generator) -> list[Outline]:
    n_parts = settings.n_clusters or min(_PARTS, getattr(settings.matcher, "max_points", _PARTS))
    anchored = query.labels is not None and bool((query.labels >= 0).any())

    def of(job: tuple[Side, np.random.Generator]) -> Outline:
        side, own_rng = job
        return outline(side, side.labels if anchored else None, settings.partitioner, n_parts, own_rng)

    return list(parallel_map(of, zip((query, reference), rng.spawn(2), strict=True)))


def _place_lifted(
    x: Outline, y: Outline, verdict: Verdict, settings: Settings, rng: np.random.Generator
) -> Placement:
    ours, theirs = (Side(side.blend(verdict.views), side.sample.masses) for side in (x, y))
    u = _unit_profiles(x, ours.values, verdict.plan.sum(axis=1))
    v = _unit_profiles(y, theirs.values, verdict.plan.sum(axis=0))
    lifted = Placement(*lift(u, v, verdict.plan))
    if settings.balance == 1:
        whole = len(x.points) < 2 * len(x.parts)
        lifted, ridge = refine_balanced(ours, theirs, lifted, settings, rng, thorough=whole), _FAITHFUL_RIDGE
    else:
        pull = _pull(verdict, x.centres(lifted.x), y.centres(lifted.y))
        pull *= 1 if settings.balance is None else settings.balance
        lifted = Placement(lifted.x + pull[x.parts], lifted.y, bandwidth=_BANDWIDTH, support=_SUPPORT)
        ridge = _SMOOTH_RIDGE
    placed = extend(x, np.c_[lifted.x, verdict.agreement[x.parts]], ridge)
    return replace(
        lifted,
        x=np.ascontiguousarray(placed[:, :-1]),
        y=extend(y, lifted.y, ridge),
        stability=min(float(x.masses @ verdict.agreement), 1),
        agreement=np.clip(placed[:, -1], 0, 1),
    )


def _unit_profiles(side: Outline, points: Floats, masses: Floats) -> Floats:
    """The sample's distances to its parts, over the mean distance between parts of these masses."""
    centres = side.centres(points)
    return profiles(points, centres) / (float(masses @ distances(centres) @ masses) or 1.0)


def _pull(verdict: Verdict, x_centres: Floats, y_centres: Floats) -> Floats:
    """The move of each query part towards its partners, which lets a free descent keep what masses told."""
    pull = images(verdict.plan, y_centres) - x_centres
    reach = (_LONGEST_PULL * verdict.winner.distortion + 1e-3) ** 2
    return np.asarray(pull * np.exp(-np.square(squared_norms(pull) / reach))[:, None])


def _unstable(stability: float, anchored: bool) -> str:
    return (
        f"The match is unstable (stability {stability:.2f}): other matches fit the two geometries nearly as "
        f"well, so whole cell types may be swapped. Label {'more' if anchored else 'a few'} query cells of "
        "each type and name that column with anchors=, or relate the two sides' features with links=."
    )
