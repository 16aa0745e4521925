"""Fused mode's top level: fused Gromov-Wasserstein between parts, recalibrated on the matched mass."""

from dataclasses import dataclass

import numpy as np

from scmrec._types import Floats
from scmrec.geometry import squared_distances
from scmrec.matchers import Problem, solve
from scmrec.recursion._fuse_sides import Grouping, standardised
from scmrec.recursion._inputs import Settings
from scmrec.recursion._search import distances

# With this blur, the balance evens out parts that cost about the same, such as subtypes, and leaves
# a lineage empty if the query lacks it.
_BLUR = 0.03
_BALANCE = 0.8
_START_BLUR = 0.2
_ROUNDS = 8
# Noisy links are averaged over the parts within about this many part radii, squared.
_SMOOTHING = 0.7
# The share of the reference's own masses that always stays in its calibration.
_KEPT_MASS = 0.02
# The cost of sending an anchored part to another label, in mean costs of the links' best matches.
_ANCHOR_COST = 3.0


@dataclass(frozen=True)
class Links:
    """How far the comparable coordinates can be taken at their word."""

    #: From 0 to 1: whether a single cell's values say where it belongs, or only a part's mean does.
    precision: float
    #: Whether both sides have one origin and one scale already.
    as_given: bool


def softmax(scores: Floats) -> Floats:
    """Rows that sum to 1, in place."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(scores, -40, out=scores), out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def closeness(parts: Grouping, width: float) -> Floats:
    """A Gaussian kernel between the parts, whose width is in squared part radii."""
    return np.exp(-np.minimum(distances(parts.centres) ** 2 / max(width * parts.radius, 1e-6), 40))


def link_cost(x: Grouping, y: Grouping, links: Links, matched: Floats) -> Floats:
    """The cost between parts, where `matched` is the mass that each reference part receives.

    Centring each side on its own mean would send a query's commonest type to the middle of the
    reference. So the reference is centred and scaled on the cells that the query really has.
    """
    ours, theirs = (_smoothed(side, 1 - links.precision) for side in (x, y))
    if links.as_given:
        both = standardised(np.vstack([ours, theirs]), np.r_[x.masses, y.masses] / 2)
        return squared_distances(both[: len(ours)], both[len(ours) :])
    return squared_distances(standardised(ours, x.masses), standardised(theirs, matched))


def link_plan(cost: Floats, x: Grouping, y: Grouping, blur: float = _START_BLUR) -> Floats:
    """Where the cost alone sends the query's parts."""
    return np.asarray(softmax(np.log(y.masses) - cost / blur) * x.masses[:, None], np.float32)


def match_parts(x: Grouping, y: Grouping, links: Links, misses: Floats | None, settings: Settings) -> Floats:
    """The plan between parts. `misses` is, from 0 to 1, how far a pair of parts goes against the anchors."""
    dx, dy = distances(x.centres), distances(y.centres)
    matched, plan = y.masses, None
    for _ in range(2 if hasattr(settings.matcher, "max_points") else _ROUNDS):
        cost = link_cost(x, y, links, matched)
        if misses is not None:
            cost += (_BLUR + float(x.masses @ cost.min(axis=1))) * _ANCHOR_COST * misses
        problem = Problem(
            a=x.masses,
            b=y.masses,
            cost=cost,
            dx=dx / (float(x.masses @ dx @ x.masses) or 1.0),
            dy=dy / (float(matched @ dy @ matched) or 1.0),
            alpha=settings.alpha or 0.0,
            balance=_BALANCE if settings.balance is None else settings.balance,
            epsilon=settings.epsilon or _BLUR,
            start=link_plan(cost, x, y) if plan is None else plan,
            steps=2,
            sweeps=20,
        )
        plan = solve(settings.matcher, problem)
        matched = (1 - _KEPT_MASS) * plan.sum(axis=0) + _KEPT_MASS * y.masses
    assert plan is not None
    return plan


def _smoothed(parts: Grouping, noise: float) -> Floats:
    near = closeness(parts, _SMOOTHING * noise) * parts.masses
    return np.asarray(near @ parts.shared / near.sum(axis=1, keepdims=True))
