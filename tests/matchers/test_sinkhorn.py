from dataclasses import replace

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

from scmrec.matchers import Problem, objective, sinkhorn, solve


def linear(seed=0, n=40, m=55, **options):
    rng = np.random.default_rng(seed)
    cost = cdist(rng.normal(size=(n, 3)), rng.normal(size=(m, 3)), "sqeuclidean")
    a, b = rng.dirichlet(np.full(n, 5.0)), rng.dirichlet(np.full(m, 5.0))
    return Problem(a=a, b=b, cost=cost / cost.mean(), **options)


def test_the_balanced_plan_is_pots():
    problem = linear(epsilon=0.05)
    expected = ot.sinkhorn(problem.a, problem.b, problem.cost, 0.05, method="sinkhorn_log")
    assert np.abs(sinkhorn(problem) - expected).sum() < 0.01


def test_the_unbalanced_plan_is_pots():
    problem = linear(epsilon=0.2, balance=0.75)
    penalties = (float("inf"), 0.2 * 0.75 / 0.25)
    expected = ot.sinkhorn_unbalanced(problem.a, problem.b, problem.cost, 0.2, penalties)
    assert np.abs(sinkhorn(problem) - expected).sum() < 0.01


def test_the_free_plan_is_a_softmax():
    problem = linear(epsilon=0.1, balance=0)
    kernel = problem.b * np.exp(-problem.cost / 0.1)
    expected = problem.a[:, None] * kernel / kernel.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(sinkhorn(problem), expected, atol=1e-7)


@pytest.mark.parametrize("epsilon", [1e-3, 1e-6, 1e-30])
@pytest.mark.parametrize("outlier", [0, 30])
def test_any_small_epsilon_gives_nearly_the_exact_plan(epsilon, outlier):
    problem = linear(epsilon=epsilon)
    problem.cost[:, 0] += outlier * np.linspace(0, 1, 40)
    plan = solve(sinkhorn, problem)
    assert np.abs(plan.sum(axis=0) - problem.b).sum() + np.abs(plan.sum(axis=1) - problem.a).sum() < 1e-5
    assert objective(problem, plan) < 1.1 * ot.emd2(problem.a, problem.b, problem.cost)


def test_the_objective_is_the_sum_that_defines_it():
    rng = np.random.default_rng(1)
    dx, dy = (cdist(z, z) for z in (rng.normal(size=(5, 2)), rng.normal(size=(6, 3))))
    problem = replace(linear(n=5, m=6), dx=dx, dy=dy, alpha=0.3)
    plan = rng.dirichlet(np.ones(30)).reshape(5, 6)
    gromov = np.einsum("ijkl,ij,kl", (dx[:, None, :, None] - dy[None, :, None, :]) ** 2, plan, plan)
    assert objective(problem, plan) == pytest.approx(0.7 * (plan * problem.cost).sum() + 0.3 * gromov)


def test_gromov_recovers_an_isometry():
    rng = np.random.default_rng(2)
    points, order = rng.exponential(size=(30, 3)), rng.permutation(30)
    dx = cdist(points, points)
    masses = np.full(30, 1 / 30)
    problem = Problem(
        a=masses, b=masses, dx=dx, dy=dx[np.ix_(order, order)], alpha=1, epsilon=0.005, steps=50
    )
    np.testing.assert_array_equal(order[solve(sinkhorn, problem).argmax(axis=1)], np.arange(30))


@pytest.mark.parametrize("balance", [0, 0.5, 1])
def test_padding_in_a_stack_changes_no_plan(balance):
    small, large = linear(1, 10, 12, epsilon=0.1, balance=balance), linear(2, 15, 20)
    stack = replace(
        small,
        a=np.stack([np.pad(small.a, (0, 5)), large.a]),
        b=np.stack([np.pad(small.b, (0, 8)), large.b]),
        cost=np.stack([np.pad(small.cost, ((0, 5), (0, 8))), large.cost]),
    )
    expected = np.pad(sinkhorn(small), ((0, 5), (0, 8)))
    for matcher in (sinkhorn, lambda problem: sinkhorn(problem)):
        assert np.abs(solve(matcher, stack)[0] - expected).sum() < 0.01


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda plan: None, "NoneType"),
        (lambda plan: plan.T, "shape"),
        (lambda plan: plan * np.nan, "NaN"),
        (lambda plan: plan - 0.001, "negative"),
        (lambda plan: plan * 0, "row sums"),
        (lambda plan: plan * 40, "row sums"),
        (lambda plan: plan.sum(axis=1, keepdims=True) * np.eye(1, 55), "column sums"),
    ],
)
def test_an_invalid_plan_is_refused_by_name(spoil, reason):
    with pytest.raises(ValueError, match=f"invalid plan: .*{reason}"):
        solve(lambda problem: spoil(sinkhorn(problem)), linear())
