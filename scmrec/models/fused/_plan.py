"""Fused mode's top level: fused Gromov-Wasserstein between parts, in turn with the links' calibration."""

from dataclasses import dataclass

import numpy as np

from scmrec._anchors import bind_anchors
from scmrec._inputs import Settings
from scmrec._linalg import pairwise_distances
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.matchers import Problem, solve
from scmrec.models._clusters import Clusters
from scmrec.models.fused._calibration import Calibration, best_plan
from scmrec.models.fused._links import EPSILON, given_costs
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._profiles import Profiles, part_profiles

# The balance evens out parts that cost about the same, such as subtypes, and leaves a lineage empty if the
# query lacks it.
_BALANCE = 0.6
# Turns of learning the links and matching.
_ROUNDS = 3
# What it costs to send a part to another label than its anchors have, in nats; and within how many part
# radii, squared, an anchor counts.
_ANCHOR_PRICE, _ANCHOR_REACH = 8.0, 6.0
# What an anchor adds to the evidence for a match, in nats.
_ANCHOR_EVIDENCE = 2.0
# The share of the reference's own masses that stays in the unit of its distances.
_KEPT = 0.02


@dataclass(frozen=True)
class PartMatch:
    """The parts of all the query's trials by the reference's parts."""

    #: Each row sums to 1.
    plan: Floats
    #: The same by the links and the anchors alone.
    choices: Floats
    #: What to add to a plan, to allow for other compositions of the query that fit about as well.
    rivals: Floats
    profiles: Profiles
    #: In nats, how much better the profiles fit than with no match; infinite for links that hold as given.
    fit: float


def match_parts(pairing: Pairing, alpha: float, settings: Settings) -> PartMatch:
    """Match each partition of the query to the reference's parts, under one calibration."""
    trials, calibration = pairing.query_parts, Calibration.of(part_profiles(pairing))
    penalty = _ANCHOR_PRICE * np.vstack([_against_anchors(pairing, trial) for trial in trials])
    if pairing.calibrated:
        scores = np.vstack([given_costs(pairing, trial) for trial in trials]) / -EPSILON - penalty
        plan, rivals, fit = softmax(scores + np.log(pairing.reference_parts.masses)), 0 * scores, np.inf
    else:
        plan, rivals, fit = best_plan(calibration, penalty)
    for _ in range(1 if settings.limits.max_points else _ROUNDS):
        if not pairing.calibrated:
            calibration = calibration.relearnt(plan)
            scores = calibration.assess(plan[None]).scores[0] - penalty
        costs = EPSILON * (scores.max(axis=1, keepdims=True) - scores)
        jobs = zip(
            trials, np.split(costs, pairing.trial_ends), np.split(plan, pairing.trial_ends), strict=True
        )
        plan = np.vstack([_fused_plan(*job, pairing.reference_parts, alpha, settings) for job in jobs])
    choices = softmax(scores + np.log(pairing.reference_parts.masses))
    fit += _ANCHOR_EVIDENCE * np.count_nonzero(pairing.x.sample.labels >= 0)
    return PartMatch(plan, choices, rivals, calibration.profiles, fit)


def _fused_plan(
    query: Clusters, cost: Floats, start: Floats, reference: Clusters, alpha: float, settings: Settings
) -> Floats:
    dy, matched = (
        pairwise_distances(reference.centres),
        (1 - _KEPT) * query.masses @ start + _KEPT * reference.masses,
    )
    problem = Problem(
        a=query.masses,
        b=reference.masses,
        cost=cost,
        dx=pairwise_distances(query.scaled().centres),
        dy=dy / (float(matched @ dy @ matched) or 1.0),
        alpha=alpha,
        balance=settings.balance_or(_BALANCE),
        epsilon=settings.epsilon or EPSILON,
        start=start * query.masses[:, None],
        steps=2,
        sweeps=20,
    )
    plan = solve(settings.matcher, problem)
    return np.asarray(plan / plan.sum(axis=1, keepdims=True))


def _against_anchors(pairing: Pairing, query: Clusters) -> Floats:
    """From 0 to 1, how far each pair of parts goes against the anchors in and around the query's part."""
    anchors, labels = pairing.anchors
    rows = np.flatnonzero([] if anchors is None else anchors >= 0)
    ruled_out = np.zeros((len(rows), len(pairing.reference_parts.masses)), np.float32)
    bind_anchors(ruled_out, None if anchors is None else anchors[rows], labels, 1)
    near = query.kernel(_ANCHOR_REACH)[:, query.members[rows]]
    return np.asarray(near @ ruled_out / np.maximum(near.sum(axis=1, keepdims=True), 1), np.float32)
