"""The semidefinite relaxation of the Gromov-Wasserstein problem, with a proven lower bound.

The plan `P` is lifted to `Z = vec(P) vec(P)'`, in which the objective is linear. The relaxation keeps
that `Z` is positive semidefinite, non-negative and of sum 1, and that each of its rows, folded into a
plan, has the problem's marginals. Its row sums are then the paper's `z`, and a coupling.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from scmrec._types import Floats
from scmrec.matchers._exact import exact, in_float64, penalty, penalty_weight
from scmrec.matchers._plans import objective, ratio
from scmrec.matchers._problem import Problem

# The solver stops here. The bound is proven from whatever it has reached, so this only sets how tight it is.
_SOLVER_OPTIONS = {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iters": 1500}


@dataclass(frozen=True)
class Relaxation:
    """A plan, and how far from the best it can be at most."""

    #: The relaxation's solution, rounded to a local minimum of the problem itself.
    plan: Floats
    #: The plan's objective, with the penalty on its columns if the balance is under 1.
    value: float
    #: No plan has a lower value. Where the two meet, `plan` is proven to be the best.
    lower_bound: float


@dataclass(frozen=True)
class Semidefinite:
    """The matcher of the paper's section 2.3. It needs CVXPY: `pip install "scmrec[sdp]"`.

    It needs no start and has no local minima, but `n` by `m` points make `(n m)^2 / 2` unknowns.
    Without a Gromov term the problem is a linear programme, and goes to `exact` at any size.
    """

    #: The most points a side in a problem with a Gromov term.
    max_points: int = 10

    def __call__(self, problem: Problem, /) -> Floats:
        return self.relax(problem).plan

    def relax(self, problem: Problem) -> Relaxation:
        """Solve one problem, and return the lower bound with the plan."""
        n, m = len(problem.a), len(problem.b)
        if problem.dx is not None and max(n, m) > self.max_points:
            raise ValueError(
                f"The semidefinite matcher takes at most {self.max_points} points a side, and this has "
                f'{n:,} and {m:,}. Keep the recursion on with fewer parts, or use matcher="sinkhorn".'
            )
        problem = in_float64(problem)
        if problem.dx is None or n * m == 1:
            plan = exact(problem)
            return Relaxation(plan, _value(problem, plan), _value(problem, plan))
        lifted, lower_bound = _solve_lifted(problem)
        # Where several plans tie, z is their blend. A row of Z is the blend of those that hold one match.
        rows = lifted.reshape(n, m, n, m)[problem.a.argmax()]
        starts = [lifted.sum(axis=1).reshape(n, m), *(ratio(row, row.sum()) for row in rows)]
        plan = min((exact(replace(problem, start=s)) for s in starts), key=lambda plan: _value(problem, plan))
        return Relaxation(plan, _value(problem, plan), lower_bound)


sdp = Semidefinite()


def _value(problem: Problem, plan: Floats) -> float:
    return float(objective(problem, plan) + penalty(problem, plan.sum(axis=0)))


def _lifted_cost(problem: Problem) -> Floats:
    """The symmetric `Q` for which the objective is `<Q, Z>`."""
    assert problem.dx is not None
    assert problem.dy is not None
    size = len(problem.a) * len(problem.b)
    cost = np.square(problem.dx[:, None, :, None] - problem.dy[None, :, None, :]).reshape(size, size)
    if problem.cost is not None:
        cost = problem.alpha * cost + (1 - problem.alpha) * problem.cost.reshape(size, 1)
    return np.asarray((cost + cost.T) / 2)


def _marginal_rules(problem: Problem) -> Any:
    """The matrix that sends to 0 every flattened plan whose marginals are in the problem's proportions."""

    def in_proportion(masses: Floats) -> Any:
        heaviest = masses.argmax()
        identity = np.eye(len(masses))
        return np.delete(identity - np.outer(masses / masses[heaviest], identity[heaviest]), heaviest, axis=0)

    rules = [np.kron(in_proportion(problem.a), np.ones(len(problem.b)))]
    if problem.balance == 1:
        rules.append(np.kron(np.ones(len(problem.a)), in_proportion(problem.b)))
    return np.vstack(rules)


def _solve_lifted(problem: Problem) -> tuple[Floats, float]:
    cp = _cvxpy()
    cost, rules, rho = _lifted_cost(problem), _marginal_rules(problem), penalty_weight(problem)
    n, m = len(problem.a), len(problem.b)
    # The solver does best with entries near 1, in Z and in the cost.
    total, unit = n * m, float(np.abs(cost).mean()) or 1.0
    lifted = cp.Variable(cost.shape, PSD=True)
    received = np.tile(np.eye(m), n) @ cp.sum(lifted, axis=1) / total
    goal = cp.sum(cp.multiply(cost / unit, lifted))
    if rho:
        goal += total * rho / unit * cp.sum(cp.kl_div(received, problem.b))
    signs, mass = cp.upper_tri(lifted) >= 0, cp.sum(lifted) == total
    constraints = [signs, mass, *([sparse.csr_array(rules) @ lifted == 0] if len(rules) else [])]
    programme = cp.Problem(cp.Minimize(goal), constraints)
    # In steps, because `solve` warns where it stops short of full accuracy, which the bound allows for.
    data, chain, inverse = programme.get_problem_data(cp.SCS, solver_opts=_SOLVER_OPTIONS)
    programme.unpack(
        chain.invert(chain.solve_via_data(programme, data, solver_opts=dict(_SOLVER_OPTIONS)), inverse)
    )
    prices = np.zeros(cost.shape)
    prices[np.triu_indices(len(cost), 1)] = unit * np.maximum(signs.dual_value.ravel(), 0)
    level = -unit * float(mass.dual_value)
    if rho:
        # Fenchel's inequality: rho KL(q | b) >= g q - rho b (exp(g / rho) - 1), for any g.
        stray = np.maximum(ratio(received.value, problem.b), 1e-9)
        cost = cost + rho * (np.tile(np.log(stray), n) - problem.b @ (stray - 1))
    return np.maximum(lifted.value, 0) / total, _proven_bound(problem, cost - prices, level, rules)


def _proven_bound(problem: Problem, cost: Floats, level: float, rules: Floats) -> float:
    """A bound that holds however inexact the solver was.

    `cost` is `Q` less non-negative prices, so `<Q, Z> >= level + <cost - level, Z>` for every feasible `Z`.
    Such a `Z` lies in the null space of the rules, and its trace is at most the largest mass.
    """
    basis = null_space(rules) if len(rules) else np.eye(len(cost))
    lowest = np.linalg.eigvalsh(basis.T @ ((cost + cost.T) / 2 - level) @ basis)[0]
    rounding = len(cost) * np.finfo(np.float64).eps * np.abs(cost).max()
    bound = level + min(lowest, 0) * problem.a.max() - rounding
    return float(bound if problem.cost is not None and problem.cost.min() < 0 else max(bound, 0))


def _cvxpy() -> Any:
    try:
        import cvxpy
    except ImportError as error:
        raise ImportError('matcher="sdp" needs CVXPY. Install it with: pip install "scmrec[sdp]"') from error
    return cvxpy
