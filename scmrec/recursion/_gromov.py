"""Gromov mode's top level: compare the two geometries, and place both sides in one space."""

from dataclasses import replace
from functools import partial
from itertools import chain, product

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._types import Floats
from scmrec.recursion._consensus import Candidate, Verdict, judge
from scmrec.recursion._gromov_shares import anchor_cost, anchored_labels, evened
from scmrec.recursion._gromov_views import Outline, outline
from scmrec.recursion._inputs import Settings, Side
from scmrec.recursion._lift import extend, lift, profiles
from scmrec.recursion._placement import Placement
from scmrec.recursion._refine_rigid import place_copy
from scmrec.recursion._search import Cloud, distances, search

_PARTS = 96
# Evened masses must cut the distortion by this factor before they are believed.
_EVENED_HANDICAP = 1.3
# The weight of the Gromov term beside the anchors' cost.
_ANCHORED_ALPHA = 0.5
# The lifted space is in mean distances, so this is the blur of the cost between cells.
_BANDWIDTH = 0.005
_STABLE = 0.8


def place_gromov(query: Side, reference: Side, settings: Settings, rng: np.random.Generator) -> Placement:
    """Place two sides that share no coordinates."""
    x, y = _outlines(query, reference, settings, rng)
    n_views = max(len(x.views), len(y.views))
    candidates = _search_views(x, y, n_views, settings, rng)
    verdict = judge(
        candidates, x.masses, Cloud(y.centres(_blend(y, np.ones(n_views))), y.masses).scaled().centres
    )
    anchored = len(anchored_labels(x, y)) > 0
    starts = (
        [verdict.plan]
        if anchored
        else [each.plan for each in candidates if each.view == 0 and not each.evened]
    )
    copy = place_copy(x, y, starts, rng)
    placement = copy or _place_lifted(x, y, verdict)
    view = 0 if copy else verdict.winner.view
    return replace(
        placement,
        geometries=(x.geometry, y.geometry),
        notes={
            "metric": " against ".join(dict.fromkeys(side.view(view)[0] for side in (x, y))),
            "masses": "evened" if verdict.winner.evened and not copy else "as given",
            "refinement": "rigid" if copy else "lift",
        },
        doubts=_doubts(placement.stability, anchored),
    )


def _search_views(
    x: Outline, y: Outline, n_views: int, settings: Settings, rng: np.random.Generator
) -> list[Candidate]:
    trials = list(product(range(n_views), (False,) if settings.balance == 1 else (False, True)))
    if hasattr(settings.matcher, "max_points"):
        trials = trials[:1]
    jobs = zip(trials, rng.spawn(len(trials)), strict=True)
    return list(chain.from_iterable(parallel_map(partial(_candidates, x, y, settings), jobs)))


def _place_lifted(x: Outline, y: Outline, verdict: Verdict) -> Placement:
    x_places, y_places = _lifted(x, y, verdict)
    placed = extend(x, np.c_[x_places, verdict.agreement[x.parts].astype(np.float32)])
    return Placement(
        np.ascontiguousarray(placed[:, :-1]),
        extend(y, y_places),
        bandwidth=_BANDWIDTH,
        stability=min(float(x.masses @ verdict.agreement), 1),
        agreement=np.clip(placed[:, -1], 0, 1),
    )


def _doubts(stability: float, anchored: bool) -> tuple[str, ...]:
    if stability >= _STABLE:
        return ()
    return (
        f"The match is unstable (stability {stability:.2f}): other matches fit the two geometries nearly as "
        f"well, so whole cell types may be swapped. Label {'more' if anchored else 'a few'} query cells of "
        "each type and name that column with anchors=, or relate the two sides' features with links=.",
    )


def _outlines(query: Side, reference: Side, settings: Settings, rng: np.random.Generator) -> list[Outline]:
    n_parts = settings.n_clusters or min(_PARTS, getattr(settings.matcher, "max_points", _PARTS))
    anchored = query.labels is not None and reference.labels is not None

    def of(job: tuple[Side, np.random.Generator]) -> Outline:
        side, own_rng = job
        return outline(side, side.labels if anchored else None, settings.partitioner, n_parts, own_rng)

    return list(parallel_map(of, zip((query, reference), rng.spawn(2), strict=True)))


def _candidates(
    x: Outline, y: Outline, settings: Settings, job: tuple[tuple[int, bool], np.random.Generator]
) -> list[Candidate]:
    (view, even), rng = job
    cx, cy = (Cloud(side.centres(side.view(view)[1]), side.masses) for side in (x, y))
    if even:
        cx, cy = evened(cx), evened(cy)
    cost = anchor_cost(x, y, (cx, cy)) if len(anchored_labels(x, y)) else None
    found = search(cx, cy, settings, rng, cost=cost, alpha=_ANCHORED_ALPHA)
    handicap = _EVENED_HANDICAP if even else 1
    return [Candidate(view, each.plan, handicap * each.distortion, even) for each in found]


def _blend(side: Outline, shares: Floats) -> Floats:
    """Coordinates whose squared distances are the views' own, mixed in these shares."""
    if len(side.views) == 1:
        return side.views[0][1]
    return np.hstack([side.view(index)[1] * float(share) ** 0.5 for index, share in enumerate(shares)])


def _lifted(x: Outline, y: Outline, verdict: Verdict) -> tuple[Floats, Floats]:
    found = []
    for side, masses in ((x, verdict.plan.sum(axis=1)), (y, verdict.plan.sum(axis=0))):
        points = _blend(side, verdict.views)
        centres = side.centres(points)
        found.append(profiles(points, centres) / (float(masses @ distances(centres) @ masses) or 1.0))
    return lift(found[0], found[1], verdict.plan)
