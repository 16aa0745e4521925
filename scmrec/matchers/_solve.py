"""Calling a matcher: the one door for built-in matchers and users' alike."""

import numpy as np

from scmrec._types import Floats
from scmrec.matchers._plans import ratio, round_plan
from scmrec.matchers._problem import Limits, Matcher, Problem

# Up to this error in L1 a marginal counts as unconverged and is rounded; beyond it the plan is wrong.
_TOLERANCE = 0.5
# A marginal that holds to this is left alone: it is float32's own noise.
_EXACT = 1e-5


def solve(matcher: Matcher, problem: Problem) -> Floats:
    """The matcher's plan for one problem or a stack: checked, float32, and on its marginals."""
    if not Limits.of(matcher).batched:
        return _solve_checked(matcher, problem) if problem.a.ndim == 1 else _solve_each(matcher, problem)
    if problem.a.ndim == 1:
        return np.asarray(_solve_checked(matcher, problem.stacked())[0])
    return _solve_checked(matcher, problem)


def _solve_each(matcher: Matcher, stack: Problem) -> Floats:
    plans = np.zeros((*stack.a.shape, stack.b.shape[1]), np.float32)
    for index, plan in enumerate(plans):
        plan[np.ix_(stack.a[index] > 0, stack.b[index] > 0)] = _solve_checked(matcher, stack.member(index))
    return plans


def _solve_checked(matcher: Matcher, problem: Problem) -> Floats:
    plans = _as_array(matcher(problem), (*problem.a.shape, problem.b.shape[-1]))
    row_sums = plans @ np.ones(plans.shape[-1], np.float32)
    if not np.isfinite(row_sums).all():
        raise _invalid("it holds NaN or infinite values")
    if (lowest := plans.min()) < 0:
        if lowest < -_EXACT:
            raise _invalid(f"it holds negative values, down to {lowest:.3g}")
        plans = np.maximum(plans, 0)
    error = _marginal_error(row_sums, problem.a, "row", "a")
    if problem.balance == 1:
        error += _marginal_error(plans.sum(axis=-2), problem.b, "column", "b")
        return plans if error < _EXACT else round_plan(plans, problem.a, problem.b)
    if ((row_sums <= 0) & (problem.a > 0)).any():
        raise _invalid("a query point has no mass in it")
    return plans if error < _EXACT else plans * ratio(problem.a, row_sums)[..., None].astype(np.float32)


def _as_array(answer: object, shape: tuple[int, ...]) -> Floats:
    if hasattr(answer, "toarray"):
        answer = answer.toarray()
    if not isinstance(answer, np.ndarray) or answer.dtype.kind not in "fiub":
        raise _invalid(f"it is a {type(answer).__name__}, not an array of numbers")
    if answer.shape != shape:
        raise _invalid(f"its shape is {answer.shape}, not {shape}")
    return np.ascontiguousarray(answer, np.float32)


def _marginal_error(sums: Floats, masses: Floats, axis: str, name: str) -> float:
    error = float(np.abs(sums - masses).sum(axis=-1).max())
    if error > _TOLERANCE:
        mass = sums.sum(axis=-1).mean()
        raise _invalid(f"its {axis} sums miss problem.{name} by {error:.3g} in all (its mass is {mass:.3g})")
    return error


def _invalid(reason: str) -> ValueError:
    return ValueError(
        f"The matcher returned an invalid plan: {reason}. Return a non-negative array of query by reference "
        "points whose rows sum to problem.a and, if problem.balance is 1, whose columns sum to problem.b."
    )
