from dataclasses import replace

import numpy as np
import ot
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import kl_div

from scmrec.matchers import Problem, exact, objective, solve


def problem_of(n, m, alpha, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(n, 3)), rng.normal(size=(m, 3))
    return Problem(
        a=rng.dirichlet(np.full(n, 5)),
        b=rng.dirichlet(np.full(m, 5)),
        cost=cdist(x, y, "sqeuclidean") if alpha < 1 else None,
        dx=cdist(x, x) if alpha else None,
        dy=cdist(y, y) if alpha else None,
        alpha=alpha,
    )


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_equal_masses_give_the_best_assignment_at_any_scale(scale):
    cost = problem_of(20, 20, 0).cost
    plan = exact(Problem(a=np.full(20, 0.05), b=np.full(20, 0.05), cost=scale * cost))
    np.testing.assert_array_equal(plan.argmax(axis=1), linear_sum_assignment(cost)[1])


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_descends_as_far_as_pot(alpha):
    problem = problem_of(30, 25, alpha)
    cost = np.zeros((30, 25)) if problem.cost is None else problem.cost
    theirs = ot.gromov.fused_gromov_wasserstein(
        cost, problem.dx, problem.dy, problem.a, problem.b, alpha=alpha
    )
    assert objective(problem, exact(problem)) == pytest.approx(objective(problem, theirs), rel=1e-3)


def test_a_start_that_pins_three_points_finds_the_isometry():
    dx = problem_of(25, 25, 1).dx
    order = np.random.default_rng(1).permutation(25)
    start = np.zeros((25, 25))
    start[order[:3], np.arange(3)] = 1 / 3
    masses = np.full(25, 0.04)
    plan = exact(Problem(a=masses, b=masses, dx=dx, dy=dx[np.ix_(order, order)], alpha=1, start=start))
    np.testing.assert_array_equal(plan.argmax(axis=0), order)


def test_the_start_decides_between_mirror_images():
    line, masses = np.abs(np.arange(6.0)[:, None] - np.arange(6.0)), np.full(6, 1 / 6)
    for start in (np.eye(6) / 6, np.eye(6)[::-1] / 6):
        plan = exact(Problem(a=masses, b=masses, dx=line, dy=line, alpha=1, start=start))
        np.testing.assert_allclose(plan, start, atol=1e-12)


def test_balance_runs_from_nearest_neighbours_to_both_marginals():
    problem = replace(problem_of(40, 15, 0), epsilon=1.0)
    plans = [exact(replace(problem, balance=balance)) for balance in (0, 0.2, 0.5, 0.9999)]
    strays = [np.abs(plan.sum(axis=0) - problem.b).sum() for plan in plans]
    np.testing.assert_array_equal(plans[0].argmax(axis=1), problem.cost.argmin(axis=1))
    np.testing.assert_allclose(plans[-1], exact(problem), atol=1e-9)
    assert strays[0] > strays[1] > strays[2] > strays[3]


def test_partial_balance_is_near_the_optimum_of_the_smooth_penalty():
    cp = pytest.importorskip("cvxpy")
    problem = replace(problem_of(12, 8, 0), epsilon=1.0, balance=0.5)
    best = cp.Variable((12, 8), nonneg=True)
    goal = cp.sum(cp.multiply(problem.cost, best)) + cp.sum(cp.kl_div(cp.sum(best, axis=0), problem.b))
    optimum = cp.Problem(cp.Minimize(goal), [cp.sum(best, axis=1) == problem.a]).solve()
    plan = exact(problem)
    assert objective(problem, plan) + kl_div(plan.sum(axis=0), problem.b).sum() <= 1.03 * optimum


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
@pytest.mark.parametrize("balance", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (9, 6)])
def test_rows_keep_their_masses(alpha, balance, shape):
    problem = replace(problem_of(*shape, alpha), balance=balance)
    np.testing.assert_allclose(exact(problem).sum(axis=1), problem.a, atol=1e-9)
    assert solve(exact, problem).shape == shape
