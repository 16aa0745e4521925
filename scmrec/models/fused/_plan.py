"""Fused mode's top level: fused Gromov-Wasserstein between parts, recalibrated on the matched mass."""

import numpy as np

from scmrec._anchors import bind_anchors
from scmrec._inputs import Settings
from scmrec._linalg import pairwise_distances, squared_distances, standardised
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.matchers import Problem, solve
from scmrec.models._clusters import Clusters
from scmrec.models.fused._links import link_choices, link_costs
from scmrec.models.fused._pairing import Pairing

#: The share of the reference's own masses that stays in any estimate of the query's.
KEPT_MASS = 0.02
# With this epsilon, the balance evens out parts that cost about the same, such as subtypes, and leaves
# a lineage empty if the query lacks it.
_EPSILON = 0.03
_BALANCE = 0.8
_START_EPSILON = 0.2
# Turns of matching and recalibrating: on the links alone, and then with the Gromov term.
_LINK_ROUNDS, _FUSED_ROUNDS = 8, 4
# Starts that favour one region of the reference, and what a composition pays, in the logarithm of
# its cost, for each nat that it lies from the reference's own.
_STARTS = 16
_KL_PENALTY = 0.3
# The cost of sending an anchored part to another label, in mean costs of the links' best matches.
_ANCHOR_COST = 3.0


def match_parts(pairing: Pairing, query: Clusters, alpha: float, settings: Settings) -> Floats:
    """The plan between one partition of the query and the reference's parts."""
    reference, misses = pairing.reference_parts, _against_anchors(pairing, query)
    dx, dy = pairwise_distances(query.scaled().centres), pairwise_distances(reference.centres)
    matched, plans = _likely_masses(pairing, query), list[Floats]()
    for _ in range(1 if settings.limits.max_points else _FUSED_ROUNDS):
        cost = link_costs(pairing, query, matched[None])[0]
        cost += (_EPSILON + float(query.masses @ cost.min(axis=1))) * _ANCHOR_COST * misses
        problem = Problem(
            a=query.masses,
            b=reference.masses,
            cost=cost,
            dx=dx,
            dy=dy / (float(matched @ dy @ matched) or 1.0),
            alpha=alpha,
            balance=settings.balance_or(_BALANCE),
            epsilon=settings.epsilon or _EPSILON,
            start=plans[-1]
            if plans
            else link_choices(cost, reference, _START_EPSILON) * query.masses[:, None],
            steps=2,
            sweeps=20,
        )
        plans.append(solve(settings.matcher, problem))
        matched = (1 - KEPT_MASS) * plans[-1].sum(axis=0) + KEPT_MASS * reference.masses
    return plans[-1]


def _likely_masses(pairing: Pairing, query: Clusters) -> Floats:
    """The query's composition in terms of the reference's parts, by the links alone.

    Matching and recalibrating in turn has local minima, in which one type is spread over two. So it
    also starts from compositions that favour one region each, and the best fit wins.
    """
    reference = pairing.reference_parts
    places = standardised(pairing.reference_links, reference.masses)
    favoured = places[:: -(-len(places) // _STARTS)]
    matched = np.vstack(
        [reference.masses, softmax(np.log(reference.masses) - squared_distances(favoured, places))]
    )
    for _ in range(1 if pairing.calibrated else _LINK_ROUNDS):
        costs = link_costs(pairing, query, matched)
        choices = link_choices(costs, reference, _EPSILON)
        matched = (1 - KEPT_MASS) * (query.masses @ choices) + KEPT_MASS * reference.masses
    misfit = np.log(_EPSILON + (choices * costs).sum(axis=2) @ query.masses)
    divergence = (matched * np.log(matched / reference.masses)).sum(axis=1)
    return np.asarray(matched[np.argmin(misfit + _KL_PENALTY * divergence)])


def _against_anchors(pairing: Pairing, query: Clusters) -> Floats:
    """From 0 to 1, how far each pair of parts goes against the anchors in and around the query's part."""
    anchors, labels = pairing.anchors
    rows = np.flatnonzero([] if anchors is None else anchors >= 0)
    ruled_out = np.zeros((len(rows), len(pairing.reference_parts.masses)), np.float32)
    bind_anchors(ruled_out, None if anchors is None else anchors[rows], labels, 1)
    near = query.kernel(1.0)[:, query.members[rows]]
    return np.asarray(near @ ruled_out / np.maximum(near.sum(axis=1, keepdims=True), 1), np.float32)
