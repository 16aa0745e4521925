import dataclasses

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from scmrec import match

RNG = np.random.default_rng(0)
X, Y = RNG.exponential(size=(700, 4)), RNG.exponential(size=(900, 4))


def test_the_result_is_frozen_and_the_input_untouched():
    x, y = X.astype(np.float32), Y.astype(np.float32)
    x.flags.writeable = y.flags.writeable = False
    for mode in ("wasserstein", "gromov", "fused"):
        result = match(x, y, mode=mode, shared=(x, y) if mode == "fused" else None, quiet=True)
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.distortion = 0


@pytest.mark.parametrize("metric", ["sqeuclidean", "cityblock"])
def test_a_cross_cost_is_what_the_leaves_pay(metric):
    cost = cdist(X, Y, metric) + RNG.random(900)
    result = match(mode="wasserstein", cost=cost, leaf_size=32)
    assert (result.mapping == cost.argmin(axis=1)).mean() > 0.95
    assert result.distortion**2 == pytest.approx(result.coupling.multiply(cost).sum())


def test_a_callable_metric_is_read_in_blocks():
    blocks = []

    def cityblock(first, second):
        blocks.append(len(first) * len(second))
        return cdist(first, second, "cityblock")

    mapping = match(X, Y, mode="wasserstein", metric=cityblock, leaf_size=32).mapping
    assert (mapping == cdist(X, Y, "cityblock").argmin(axis=1)).mean() > 0.95
    assert max(blocks) < len(X) * len(Y) / 2


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angular_metrics_compare_across_the_sides(metric):
    mapping = match(X, Y, mode="wasserstein", metric=metric, correct=False).mapping
    assert (mapping == cdist(X, Y, metric).argmin(axis=1)).mean() > 0.98


def test_a_cross_cost_stands_for_shared_coordinates():
    order = np.random.default_rng(1).permutation(700)
    cost = cdist(X, X[order], "sqeuclidean")
    mapping = match(X, X[order, ::-1], mode="fused", cost=cost, quiet=True).mapping
    assert (order[mapping] == np.arange(700)).mean() > 0.9


@pytest.mark.parametrize("form", [lambda z: z + 1e7, csr_array, np.asfortranarray, np.ndarray.tolist])
def test_the_form_of_the_arrays_does_not_matter(form):
    plain = match(X, Y, mode="wasserstein", correct=False).mapping
    assert (match(form(X), form(Y), mode="wasserstein", correct=False).mapping == plain).mean() > 0.99


@pytest.mark.parametrize("mode", ["wasserstein", "gromov", "fused"])
def test_without_recursion_the_matcher_gets_all_cells_once(mode):
    from scmrec.matchers import sinkhorn

    shapes = []

    def matcher(problem):
        shapes.append((len(problem.a), len(problem.b)))
        return sinkhorn(problem)

    x, order = X[:600], RNG.permutation(600)
    shared = (x, x[order]) if mode == "fused" else None
    result = match(x, x[order], mode=mode, shared=shared, matcher=matcher, recursive=False, balance=1)
    assert shapes == [(600, 600)]
    assert (order[result.mapping] == np.arange(600)).mean() > 0.9


def test_a_solve_that_cannot_fit_is_refused_with_its_size():
    x = np.zeros((1_000_000, 1), np.float32)
    with pytest.raises(MemoryError, match=r"without recursion needs [\d,.]+ GB"):
        match(x, x, mode="gromov", recursive=False)


def test_a_matchers_limit_is_checked_before_any_distance():
    def metric(near, far):
        pytest.fail("Distances were measured.")

    with pytest.raises(ValueError, match="at most 10 points"):
        match(X, Y, mode="gromov", metric=metric, matcher="sdp", recursive=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "gromow"}, "Did you mean 'gromov'"),
        ({"metric": "cosin"}, "Did you mean 'cosine'"),
        ({"matcher": "sinkorn"}, "Did you mean 'sinkhorn'"),
        ({"partitioner": "k-means"}, "Did you mean 'kmeans'"),
        ({"balance": 2}, "balance=2 is out of range"),
        ({"epsilon": 0}, "epsilon=0 is out of range"),
        ({"alpha": np.nan}, "alpha=nan is out of range"),
        ({"alpha": 0.5}, "would ignore alpha="),
        ({"mode": "gromov", "alpha": 0.5}, "would ignore alpha="),
        ({"mode": "gromov", "correct": True}, "would ignore correct="),
        ({"cost": np.ones((700, 900)), "correct": True}, "cost= replaces"),
        ({"n_clusters": 1}, "n_clusters=1 is out of range"),
        ({"leaf_size": 2.5}, "whole number"),
        ({"mode": "fused"}, "shared="),
        ({"shared": (X, Y)}, "would ignore"),
        ({"mode": "fused", "shared": (Y, X)}, "one for each cell"),
        ({"metric": "geodesic"}, "within one side"),
        ({"mode": "gromov", "metric": "precomputed"}, "square"),
        ({"cost": np.zeros((3, 3))}, "cost has shape"),
        ({"y": Y[:, :3]}, "4 dimensions and the reference 3"),
        ({"x": np.where(np.eye(700, 4), np.nan, X)}, "NaN or infinite values for 4 of its cells"),
        ({"x": X * 1e20}, "Rescale"),
        ({"x": X[:0]}, "at least one row"),
        ({"weights": (-np.ones(700), None)}, "non-negative"),
        ({"weights": np.ones(700)}, "reference's weights"),
        ({"labels": (np.full(700, 3), np.zeros(900, int))}, "no usable reference cell"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        match(**{"x": X, "y": Y, "mode": "wasserstein", **options})


def test_batches_that_nothing_corrects_are_pointed_out():
    with pytest.warns(UserWarning, match="batches are not used"):
        match(X, Y, mode="wasserstein", correct=False, batches=np.arange(len(Y)) % 2)
