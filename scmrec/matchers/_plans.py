"""Sums over a plan, alone or stacked: its objective, its gradient, and its rounding."""

import numpy as np

from scmrec._types import Floats
from scmrec.matchers._problem import Problem


def gromov_cost(dx: Floats, dy: Floats, plans: Floats) -> Floats:
    """`sum_kl (dx[i, k] - dy[j, l])^2 P[k, l]`: what matching i to j costs while the plan stands."""
    cost: Floats = dx @ plans @ np.swapaxes(dy, -1, -2)
    cost *= -2
    cost += np.square(dx) @ plans.sum(axis=-1)[..., None]
    cost += np.swapaxes(np.square(dy) @ plans.sum(axis=-2)[..., None], -1, -2)
    return cost


def objective(problem: Problem, plans: Floats) -> Floats:
    """The value of each plan, as `Problem` defines it."""
    return np.asarray(np.einsum("...ij,...ij->...", _mixed_cost(problem, plans, 1), plans))


def gradient(problem: Problem, plans: Floats) -> Floats:
    """The linear cost that stands for the problem near `plans`."""
    return _mixed_cost(problem, plans, 2)


def round_plan(plans: Floats, a: Floats, b: Floats) -> Floats:
    """A nearby plan whose marginals are `a` and `b` (Altschuler, Weed and Rigollet's rounding)."""
    plans = plans * np.minimum(ratio(a, plans.sum(axis=-1)), 1)[..., :, None].astype(plans.dtype)
    plans *= np.minimum(ratio(b, plans.sum(axis=-2)), 1)[..., None, :].astype(plans.dtype)
    short_a = np.maximum(a - plans.sum(axis=-1), 0).astype(plans.dtype)
    short_b = np.maximum(b - plans.sum(axis=-2), 0).astype(plans.dtype)
    plans += short_a[..., :, None] * ratio(short_b, short_b.sum(axis=-1, keepdims=True))[..., None, :]
    return plans


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, with 0 where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))


def _mixed_cost(problem: Problem, plans: Floats, gromov_factor: int) -> Floats:
    if problem.dx is None or problem.dy is None:
        assert problem.cost is not None
        return problem.cost
    cost = gromov_cost(problem.dx, problem.dy, plans)
    if problem.cost is None:
        cost *= gromov_factor
    else:
        cost *= gromov_factor * problem.alpha
        cost += (1 - problem.alpha) * problem.cost
    return cost
