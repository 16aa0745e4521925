"""The matcher without entropy: the network simplex, inside conditional gradient for a Gromov term."""

from dataclasses import replace

import numpy as np

from scmrec._checks import require_memory
from scmrec._types import Floats
from scmrec.matchers._plans import gradient, objective, ratio
from scmrec.matchers._problem import Problem

# The Kullback-Leibler penalty `t log t - t + 1`, where t is a column's mass over its own, is joined by
# straight lines between these values of t. That makes it a cost on edges, which a network flow can take.
_KNOTS = np.array([0, 0.25, 0.5, 1, 2, 4, 16, 256])
_SLOPES = np.diff(_KNOTS * np.log(np.where(_KNOTS > 0, _KNOTS, 1)) - _KNOTS) / np.diff(_KNOTS)
# A step between vertices does less than an entropic one, so this many stand for each of `Problem.steps`.
_STEPS_FOR_ONE = 10
# Steps stop when they gain less than this share of the objective.
_TOLERANCE = 1e-7
_STEP_LENGTHS = np.linspace(0, 1, 65) ** 2
#: The network simplex holds about this many bytes for each edge, with the costs and the plan.
_BYTES_AN_EDGE = 48


def exact(problem: Problem, /) -> Floats:
    """Transport without entropy, by POT's network simplex: its plans are sparse.

    A linear problem is solved to optimality. With a Gromov term, conditional gradient descends from
    `problem.start` to a local minimum. A balance under 1 trades the reference's marginal for the same
    Kullback-Leibler penalty as in `sinkhorn`, taken as piecewise linear; `epsilon` only sets its weight.
    """
    problem = in_float64(problem)
    if problem.dx is None:
        assert problem.cost is not None
        return _transport(problem, problem.cost)
    plan = np.outer(problem.a, problem.b) if problem.start is None else problem.start
    if not _is_feasible(problem, plan):
        plan = _transport(problem, gradient(problem, plan))
    for _ in range(_STEPS_FOR_ONE * problem.steps):
        slope = gradient(problem, plan)
        vertex = _transport(problem, slope)
        values = _along(problem, plan, vertex, slope)
        # Among equals the longest step wins, which leaves the saddle of a symmetric problem.
        best = len(values) - 1 - int(values[::-1].argmin())
        plan = (1 - _STEP_LENGTHS[best]) * plan + _STEP_LENGTHS[best] * vertex
        if values[0] - values[best] <= _TOLERANCE * abs(values[0]):
            break
    return plan


def in_float64(problem: Problem) -> Problem:
    """The problem in double precision, with masses that sum to 1 in it."""
    arrays = {name: value.astype(np.float64) for name, value in problem.arrays.items()}
    arrays["a"] /= arrays["a"].sum()
    arrays["b"] /= arrays["b"].sum()
    return replace(problem, **arrays)  # type: ignore[arg-type]


def penalty_weight(problem: Problem) -> float:
    """The `rho` for which `balance = rho / (rho + epsilon)`; 0 at balance 1, where columns cannot stray."""
    return 0.0 if problem.balance == 1 else problem.epsilon * problem.balance / (1 - problem.balance)


def penalty(problem: Problem, received: Floats) -> Floats:
    """What it costs that the columns hold `received`, `(..., m)`, and not `problem.b`."""
    tiers = np.diff(np.minimum(received[..., None, :], _tier_edges(problem.b)), axis=-2)
    return np.asarray(penalty_weight(problem) * (1 + tiers.sum(axis=-1) @ _SLOPES))


def _tier_edges(b: Floats) -> Floats:
    edges: Floats = np.minimum(_KNOTS[:, None] * b, 1)
    edges[-1] = b > 0
    return edges


def _transport(problem: Problem, cost: Floats) -> Floats:
    n, m = cost.shape
    if problem.balance == 1:
        return _simplex(problem.a, problem.b, cost)
    if problem.balance == 0:
        cost = np.where(problem.b > 0, cost, np.inf)
        nearest = (cost == cost.min(axis=1, keepdims=True)) * problem.b
        return np.asarray(nearest * ratio(problem.a, nearest.sum(axis=1))[:, None])
    # Each column becomes tiers of rising price, and one more row takes the room that is left over.
    room = np.diff(_tier_edges(problem.b), axis=0).ravel()
    priced = cost[:, None, :] + penalty_weight(problem) * _SLOPES[:, None]
    priced = np.vstack([priced.reshape(n, -1), np.full(len(room), priced.min())])
    plan = _simplex(np.append(problem.a, max(float(room.sum()) - 1, 0)), room, priced)
    return np.asarray(plan[:n].reshape(n, -1, m).sum(axis=1))


def _simplex(supply: Floats, demand: Floats, cost: Floats) -> Floats:
    require_memory(
        _BYTES_AN_EDGE * cost.size,
        f"Exact transport over {cost.size:,} pairs",
        'Keep the recursion on, or use matcher="sinkhorn".',
    )
    import ot

    # The solver's tolerances are absolute, so it gets costs from 0 to 1 and a mass of 1.
    mass = supply.sum()
    unit_cost = (cost - cost.min()) / (np.ptp(cost) or 1)
    return np.asarray(mass * ot.emd(supply / mass, demand / mass, unit_cost, numItermax=2**31 - 1))


def _is_feasible(problem: Problem, plan: Floats) -> bool:
    columns_hold = problem.balance < 1 or np.allclose(plan.sum(axis=0), problem.b, rtol=1e-5, atol=0)
    return columns_hold and np.allclose(plan.sum(axis=1), problem.a, rtol=1e-5, atol=0)


def _along(problem: Problem, plan: Floats, vertex: Floats, slope: Floats) -> Floats:
    """The value at each step length towards `vertex`: a parabola through both ends, plus the penalty."""
    here, there, rise = objective(problem, plan), objective(problem, vertex), np.vdot(slope, vertex - plan)
    t = _STEP_LENGTHS
    received = np.outer(1 - t, plan.sum(axis=0)) + np.outer(t, vertex.sum(axis=0))
    return np.asarray(here + rise * t + (there - here - rise) * t**2 + penalty(problem, received))
