"""The entropic matcher: Sinkhorn's scaling, inside mirror descent where there is a Gromov term."""

import numpy as np

from scmrec._blocks import kernel
from scmrec._types import Floats
from scmrec.matchers._plans import gradient, ratio, round_plan
from scmrec.matchers._problem import Problem

# The kernel's exponent stops here, which keeps float32 clear of underflow and of slow subnormals.
_FLOOR = np.float32(-30)
_TINY, _HUGE = np.float32(1e-13), np.float32(1e13)
# Plain scaling crawls when mass must cross between clusters; over-relaxation is several times faster.
_OVER_RELAXATION = np.float32(0.8)
# Scaling converges quickly while epsilon is at least this share of the cost's spread. A smaller
# epsilon is reached from there in stages, each starting from the potentials of the last.
_EASY_EPSILON = 0.06
_EASY_WARM_EPSILON = 0.005
_STAGE_FACTOR = 4.0
# Potentials that move by more epsilons than this have run into the floor, as an outlier's do. The
# stage is then taken again from a wider one.
_SAFE_MOVE = 26
_RETREATS = 4
# Below this share of the spread the plan is already sharp, and scaling only converges worse.
_FINEST_EPSILON = 1e-3
# Sweeps stop when the columns miss by this much in L1, and steps when the plans move by this much.
_MARGINAL_TOLERANCE = 1e-3
_STEP_TOLERANCE = 2e-3


class Sinkhorn:
    """Entropic transport, Gromov-Wasserstein and their fusion, at any balance and any epsilon.

    A balance under 1 is the exponent of the column scaling, `rho / (rho + epsilon)` for a
    Kullback-Leibler penalty of weight `rho` on the reference's marginal.
    """

    batched = entropic = True

    def __call__(self, problem: Problem, /) -> Floats:
        if problem.a.ndim == 1:
            return np.asarray(self(problem.stacked())[0])
        if problem.dx is None:
            assert problem.cost is not None
            plans, _ = _transport(problem, problem.cost)
        else:
            plans = _descend(problem)
        return round_plan(plans, problem.a, problem.b) if problem.balance == 1 else plans


sinkhorn = Sinkhorn()


def _descend(problem: Problem) -> Floats:
    """Replace the Gromov term by its gradient at the last plan, and solve that, until the plans rest."""
    start = problem.a[:, :, None] * problem.b[:, None, :] if problem.start is None else problem.start
    plans: Floats = start.astype(np.float32, copy=False)
    potentials = None
    for _ in range(problem.steps):
        last = plans
        plans, potentials = _transport(problem, gradient(problem, plans), potentials)
        if np.abs(plans - last).sum(axis=(1, 2)).max() < _STEP_TOLERANCE:
            break
    return plans


def _transport(problem: Problem, cost: Floats, warm: Floats | None = None) -> tuple[Floats, Floats]:
    """The plans and column potentials of a stack of linear problems."""
    cost = np.ascontiguousarray(cost, np.float32)
    a, b = np.ascontiguousarray(problem.a, np.float32), np.ascontiguousarray(problem.b, np.float32)
    if warm is not None:
        potentials = warm
    else:
        potentials = (a[:, None] @ cost)[:, 0] if problem.balance == 1 else np.zeros_like(b)
    if problem.balance == 0 or problem.sweeps == 0:
        return _free_plans(cost, a, b, potentials, problem.epsilon), potentials
    spread = _spread(cost[0], potentials[0], a[0], b[0])
    stages = [max(problem.epsilon, _FINEST_EPSILON * spread)]
    while stages[0] < (_EASY_EPSILON if warm is None else _EASY_WARM_EPSILON) * spread:
        stages.insert(0, stages[0] * _STAGE_FACTOR)
    plans = np.empty_like(cost)
    retreats = _RETREATS if warm is None and problem.balance == 1 else 0
    while stages:
        stage, before = stages.pop(0), potentials.copy()
        epsilon = np.float32(max(stage, 1e-30))
        _fill_exponents(cost, np.where(b > 0, potentials, -np.inf), 1 / epsilon, plans)
        np.exp(plans, out=plans)
        _scale(plans, a, b, potentials, epsilon, np.float32(problem.balance), problem.sweeps)
        if retreats and np.ptp(np.where(b > 0, potentials - before, 0), axis=1).max() > _SAFE_MOVE * epsilon:
            stages[:0] = [stage * _STAGE_FACTOR, stage]
            retreats -= 1
    return plans, potentials


def _free_plans(cost: Floats, a: Floats, b: Floats, potentials: Floats, epsilon: float) -> Floats:
    """With no columns to scale, the plans have a closed form."""
    with np.errstate(over="ignore"):
        exponents = np.where(b > 0, potentials, -np.inf)[:, None] - cost
        exponents -= exponents.max(axis=2, keepdims=True)
        exponents *= np.float32(1 / max(epsilon, 1e-30))
    plans = np.exp(np.maximum(exponents, _FLOOR, out=exponents), out=exponents)
    plans *= b[:, None]
    plans *= (a / (plans @ np.ones(b.shape[1], np.float32)))[..., None]
    return np.asarray(plans)


def _spread(cost: Floats, potentials: Floats, a: Floats, b: Floats) -> float:
    """The mean absolute deviation within a row of the reduced cost, from a few rows."""
    sample = slice(None, None, max(1, len(a) // 16))
    rows, masses = cost[sample] - potentials, a[sample]
    return float(ratio(masses @ np.abs(rows - (rows @ b)[:, None]) @ b, np.asarray(masses.sum())))


@kernel
def _fill_exponents(cost: Floats, potentials: Floats, sharpness: np.float32, out: Floats) -> None:
    """`(potential - cost) / epsilon`, shifted so that each row's largest is 0."""
    n_problems, n, m = cost.shape
    lanes = np.empty(16, np.float32)
    for p in range(n_problems):
        for i in range(n):
            row = out[p, i]
            for j in range(m):
                row[j] = potentials[p, j] - cost[p, i, j]
            # Sixteen running maxima compile to vector instructions; a single one does not.
            lanes[:] = -np.inf
            whole = m - m % 16
            for start in range(0, whole, 16):
                chunk = row[start : start + 16]
                for j in range(len(chunk)):
                    lanes[j] = chunk[j] if chunk[j] > lanes[j] else lanes[j]
            top = lanes[0]
            for j in range(16):
                top = lanes[j] if lanes[j] > top else top
            for j in range(whole, m):
                top = row[j] if row[j] > top else top
            for j in range(m):
                exponent = (row[j] - top) * sharpness
                row[j] = exponent if exponent > _FLOOR else _FLOOR


@kernel
def _scale(
    plans: Floats,
    a: Floats,
    b: Floats,
    potentials: Floats,
    epsilon: np.float32,
    balance: np.float32,
    sweeps: int,
) -> None:
    """Turn each kernel `K` into the plan `u_i K_ij b_j v_j`, and add `epsilon log v` to the potentials."""
    n_problems, n, m = plans.shape
    u, v = np.empty(n, np.float32), np.empty(m, np.float32)
    scaled, received = np.empty(m, np.float32), np.empty(m, np.float32)
    for p in range(n_problems):
        for j in range(m):
            v[j], scaled[j] = 1, b[p, j]
        last = False
        for sweep in range(sweeps + 1):
            overshoot = (
                _OVER_RELAXATION if balance == 1 and 2 <= sweep < sweeps - 2 and not last else np.float32(0)
            )
            received[:] = 0
            for i in range(n):
                row, total = plans[p, i], np.float32(0)
                for j in range(m):
                    total += row[j] * scaled[j]
                exact = np.float32(1) / total
                u[i] = _step(u[i], exact, overshoot) if overshoot else exact
                mass = a[p, i] * u[i]
                if last:
                    for j in range(m):
                        row[j] *= mass * scaled[j]
                else:
                    for j in range(m):
                        received[j] += mass * row[j]
            if last:
                break
            if balance < 1:
                for j in range(m):
                    slack = (1 - balance) * potentials[p, j] / epsilon
                    received[j] = np.exp(min(max(balance * np.log(received[j]) + slack, _FLOOR), -_FLOOR))
            error = np.float32(0)
            for j in range(m):
                error += abs(scaled[j] * received[j] - b[p, j])
                v[j] = min(max(_step(v[j], np.float32(1) / received[j], overshoot), _TINY), _HUGE)
                scaled[j] = b[p, j] * v[j]
            last = bool(error < _MARGINAL_TOLERANCE) or sweep == sweeps - 1
        for j in range(m):
            potentials[p, j] += epsilon * np.log(v[j])


@kernel
def _step(old: np.float32, new: np.float32, overshoot: np.float32) -> np.float32:
    """Over-relaxation: go past the new scaling by a share of the way there, if that way is short."""
    change = min(max(new / old, np.float32(0.8)), np.float32(1.25))
    return new * (np.float32(1) + overshoot * (change - np.float32(1)))
