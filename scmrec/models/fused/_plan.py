"""Fused mode's top level: fused Gromov-Wasserstein between parts, recalibrated on the matched mass."""

import numpy as np

from scmrec._inputs import Settings
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.geometry import squared_distances
from scmrec.matchers import Problem, solve
from scmrec.models.fused._links import link_choices, link_costs
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._sides import Grouping, standardised
from scmrec.models.gromov._search import distances

#: The share of the reference's own masses that stays in any estimate of the query's.
KEPT_MASS = 0.02
# With this blur, the balance evens out parts that cost about the same, such as subtypes, and leaves
# a lineage empty if the query lacks it.
_BLUR = 0.03
_BALANCE = 0.8
_START_BLUR = 0.2
# Turns of matching and recalibrating: on the links alone, and then with the Gromov term.
_LINK_ROUNDS, _FUSED_ROUNDS = 8, 4
# Starts that favour one region of the reference, and what a composition pays, in the logarithm of
# its cost, for each nat that it lies from the reference's own.
_STARTS = 16
_SURPRISE = 0.3
# The cost of sending an anchored part to another label, in mean costs of the links' best matches.
_ANCHOR_COST = 3.0


def match_parts(pairing: Pairing, ours: Grouping, alpha: float, settings: Settings) -> Floats:
    """The plan between one partition of the query and the reference's parts."""
    theirs, misses = pairing.theirs, _against_anchors(pairing, ours)
    dx, dy = distances(ours.scaled_centres), distances(theirs.centres)
    matched, plans = _likely_masses(pairing, ours), list[Floats]()
    for _ in range(1 if hasattr(settings.matcher, "max_points") else _FUSED_ROUNDS):
        cost = link_costs(pairing, ours, matched[None])[0]
        cost += (_BLUR + float(ours.masses @ cost.min(axis=1))) * _ANCHOR_COST * misses
        problem = Problem(
            a=ours.masses,
            b=theirs.masses,
            cost=cost,
            dx=dx,
            dy=dy / (float(matched @ dy @ matched) or 1.0),
            alpha=alpha,
            balance=settings.balance_or(_BALANCE),
            epsilon=settings.epsilon or _BLUR,
            start=plans[-1] if plans else link_choices(cost, theirs, _START_BLUR) * ours.masses[:, None],
            steps=2,
            sweeps=20,
        )
        plans.append(solve(settings.matcher, problem))
        matched = (1 - KEPT_MASS) * plans[-1].sum(axis=0) + KEPT_MASS * theirs.masses
    return plans[-1]


def _likely_masses(pairing: Pairing, ours: Grouping) -> Floats:
    """The query's composition in terms of the reference's parts, by the links alone.

    Matching and recalibrating in turn has local minima, in which one type is spread over two. So it
    also starts from compositions that favour one region each, and the best fit wins.
    """
    theirs = pairing.theirs
    places = standardised(theirs.shared, theirs.masses)
    favoured = places[:: -(-len(places) // _STARTS)]
    matched = np.vstack([theirs.masses, softmax(np.log(theirs.masses) - squared_distances(favoured, places))])
    for _ in range(1 if pairing.calibrated else _LINK_ROUNDS):
        costs = link_costs(pairing, ours, matched)
        choices = link_choices(costs, theirs, _BLUR)
        matched = (1 - KEPT_MASS) * (ours.masses @ choices) + KEPT_MASS * theirs.masses
    misfit = np.log(_BLUR + (choices * costs).sum(axis=2) @ ours.masses)
    surprise = (matched * np.log(matched / theirs.masses)).sum(axis=1)
    return np.asarray(matched[np.argmin(misfit + _SURPRISE * surprise)])


def _against_anchors(pairing: Pairing, ours: Grouping) -> Floats:
    """From 0 to 1, how far each pair of parts goes against the anchors in and around the query's part."""
    rows, ruled_out = pairing.anchors()
    near = ours.closeness(1.0)[:, ours.members[rows]]
    return np.asarray(near @ ruled_out / np.maximum(near.sum(axis=1, keepdims=True), 1), np.float32)
