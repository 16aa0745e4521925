import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scmrec.matchers import Problem, _sdp, exact, sdp

pytest.importorskip("cvxpy")


def between(x, y, **options):
    a, b = np.full(len(x), 1 / len(x)), np.full(len(y), 1 / len(y))
    return Problem(a=a, b=b, dx=cdist(x, x), dy=cdist(y, y), **{"alpha": 1.0, **options})


def brute_force(problem):
    orders = np.array(list(permutations(range(len(problem.a)))))
    values = np.square(problem.dx - problem.dy[orders[:, :, None], orders[:, None, :]]).mean(axis=(1, 2))
    if problem.cost is not None:
        linear = problem.cost[np.arange(len(problem.a)), orders].mean(axis=1)
        values = problem.alpha * values + (1 - problem.alpha) * linear
    return values.min()


@pytest.mark.parametrize("n", range(1, 8))
@pytest.mark.parametrize("fused", [False, True])
def test_the_bound_is_under_the_brute_force_optimum_and_close_to_it(n, fused):
    x, y = np.random.default_rng(n).normal(size=(2, n, 3))
    problem = between(x, y, alpha=0.6, cost=cdist(x, y)) if fused else between(x, y)
    relaxation = sdp.relax(problem)
    assert 0.95 * brute_force(problem) <= relaxation.lower_bound <= brute_force(problem)
    assert relaxation.value == pytest.approx(brute_force(problem), rel=1e-6)


def test_the_bound_holds_when_the_solver_stops_early(monkeypatch):
    monkeypatch.setitem(_sdp._SOLVER_OPTIONS, "max_iters", 25)
    for seed in range(5):
        problem = between(*np.random.default_rng(seed).normal(size=(2, 6, 2)))
        assert sdp.relax(problem).lower_bound <= brute_force(problem)


@pytest.mark.parametrize(("n", "scale"), [(3, 1e-6), (5, 1e6), (7, 1), (10, 1)])
def test_recovers_an_isometry(n, scale):
    rng = np.random.default_rng(n)
    x, order = scale * rng.normal(size=(n, 3)), rng.permutation(n)
    plan = sdp(between(x, x[order] @ np.linalg.qr(rng.normal(size=(3, 3)))[0]))
    np.testing.assert_allclose(plan, np.eye(n)[:, order] / n, atol=1e-6)


def test_picks_one_isometry_of_a_symmetric_shape():
    angles = np.arange(6) * np.pi / 3
    hexagon = np.column_stack([np.cos(angles), np.sin(angles)])
    assert sdp.relax(between(hexagon, hexagon[[3, 0, 4, 2, 5, 1]])).value < 1e-9


@pytest.mark.parametrize("balance", [0, 0.9, 1])
def test_unequal_sides_and_masses(balance):
    rng = np.random.default_rng(0)
    problem = between(rng.normal(size=(4, 2)), rng.normal(size=(6, 3)), balance=balance)
    problem = replace(problem, a=rng.dirichlet(np.ones(4)), b=rng.dirichlet(np.ones(6)))
    relaxation = sdp.relax(problem)
    np.testing.assert_allclose(relaxation.plan.sum(axis=1), problem.a, atol=1e-5)
    assert 0 < relaxation.lower_bound <= relaxation.value


def test_a_linear_problem_of_any_size_needs_no_cvxpy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    x, y = np.random.default_rng(0).normal(size=(2, 50, 2))
    problem = Problem(a=np.full(50, 0.02), b=np.full(50, 0.02), cost=cdist(x, y))
    np.testing.assert_allclose(sdp(problem), exact(problem))
    with pytest.raises(ImportError, match=r"scmrec\[sdp\]"):
        sdp(between(x[:3], y[:3]))


def test_too_many_points_are_refused_with_the_limit():
    with pytest.raises(ValueError, match=r"at most 10 points a side.*300 and 4"):
        sdp(between(np.zeros((300, 1)), np.zeros((4, 1))))
