"""Fused mode on arrays."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import scmrec
from scmrec import AlignmentWarning
from scmrec.matchers import sinkhorn
from scmrec.partition import kmeans

SKEWED = [0.7, 0.2, 0.05, 0.05, 0, 0]


def modalities(n=600, m=600, shares=None, link_noise=1.0):
    """Six types, with unrelated own axes on each side: `(x, y, xs, ys, x_types, y_types)`."""
    rng = np.random.default_rng(0)
    own, shared = 1.2 * rng.normal(size=(6, 20)), rng.normal(size=(6, 20))
    types = rng.choice(6, n, p=shares), rng.integers(6, size=m)
    x, y = (own[t] + rng.normal(size=(len(t), 20)) for t in types)
    xs, ys = (shared[t] + link_noise * rng.normal(size=(len(t), 20)) for t in types)
    return x @ np.linalg.qr(rng.normal(size=(25, 25)))[0][:20], y, xs, ys, *types


def accuracy(x, y, xs, ys, x_types, y_types, **options):
    return np.mean(y_types[scmrec.match(x, y, mode="fused", shared=(xs, ys), **options).mapping] == x_types)


def test_geometry_mends_links_that_are_noise_to_one_cell():
    data = modalities(link_noise=3)
    assert accuracy(*data, alpha=0) < 0.6
    assert accuracy(*data) > 0.95


def test_links_tell_apart_what_geometry_cannot():
    rng = np.random.default_rng(0)
    types = rng.integers(4, size=(2, 400))
    x, y = 8 * np.eye(4)[types] + rng.normal(size=(2, 400, 4))
    xs, ys = np.eye(12)[types] + rng.normal(size=(2, 400, 12))
    assert accuracy(x, y, xs, ys, *types) > 0.98


def test_alpha_0_is_the_links_alone_and_1_is_geometry_alone():
    x, y, xs, ys, *_ = modalities(200, 200)
    links = scmrec.match(x, y, mode="fused", shared=(xs, ys), alpha=0)
    np.testing.assert_array_equal(links.mapping, cdist(xs, ys).argmin(axis=1))
    fused = scmrec.match(x, y, mode="fused", shared=(xs, ys), alpha=1, quiet=True)
    assert (fused.coupling != scmrec.match(x, y, mode="gromov", quiet=True).coupling).nnz == 0


@pytest.mark.parametrize("shares", [SKEWED, [0.9, 0.1, 0, 0, 0, 0]])
@pytest.mark.parametrize("centred_apart", [False, True])
def test_unequal_composition(shares, centred_apart):
    x, y, xs, ys, *types = modalities(shares=shares)
    if centred_apart:
        xs, ys = 0.3 * (xs - xs.mean(axis=0)), ys - ys.mean(axis=0)
    assert accuracy(x, y, xs, ys, *types) > 0.97


@pytest.mark.parametrize(("n", "shares"), [(1, None), (3, None), (300, np.eye(6)[0])])
def test_a_query_of_few_cells_or_one_type(n, shares):
    assert accuracy(*modalities(n, shares=shares)) > 0.97


@pytest.mark.parametrize(("n", "m"), [(1, 1), (2, 1), (3, 3), (40, 40)])
def test_identical_cells_give_a_valid_coupling(n, m):
    x, y = np.ones((n, 20)), np.ones((m, 3))
    coupling = scmrec.match(x, y, mode="fused", shared=(x[:, :3], y), metric="auto").coupling
    np.testing.assert_allclose(coupling.sum(axis=1), 1 / n)


def test_scale_offset_and_outliers_do_not_matter():
    x, y, xs, ys, *types = modalities()
    x[:5] *= 1e3
    xs[3:8] *= 1e3
    assert accuracy(1e6 * x, 1e-6 * y + 1, 1e6 * xs + 1e8, 1e6 * ys + 1e8, *types) > 0.97


@pytest.mark.parametrize("metric", ["auto", "cosine", "precomputed", cdist])
def test_metrics(metric):
    x, y, *others = modalities(link_noise=3)
    x, y = (cdist(x, x), cdist(y, y)) if metric == "precomputed" else (x, y)
    assert accuracy(x, y, *others, metric=metric) > 0.93


def test_a_copy_finds_its_very_partners():
    y = modalities()[1]
    x = y[::-1] @ np.linalg.qr(np.random.default_rng(1).normal(size=(20, 20)))[0]
    coupling = scmrec.match(x, y, mode="fused", shared=(y[::-1, :10], y[:, :10])).coupling
    assert coupling.toarray()[::-1].trace() > 0.99


def test_anchors_decide_between_types_that_the_links_confuse():
    rng = np.random.default_rng(0)
    types = rng.integers(4, size=(2, 400))
    x, y = 8 * np.eye(4)[types] + rng.normal(size=(2, 400, 4))
    xs, ys = 2 * np.eye(12)[types // 2] + rng.normal(size=(2, 400, 12))
    first = np.unique(types[0], return_index=True)[1]
    # The data are as well explained with types 0 and 1 swapped, so the anchors must carry both answers.
    for truth in (types[0], np.array([1, 0, 2, 3])[types[0]]):
        anchors = np.full(400, -1)
        anchors[first] = truth[first]
        assert accuracy(x, y, xs, ys, truth, types[1], labels=(anchors, types[1])) > 0.95


def test_weights_and_balance_fix_the_marginals():
    x, y, xs, ys, *_ = modalities(200, 150)
    a, b = np.arange(200.0), 1 + np.arange(150.0)
    coupling = scmrec.match(x, y, mode="fused", shared=(xs, ys), weights=(a, b), balance=1).coupling
    np.testing.assert_allclose(coupling.sum(axis=1), a / a.sum(), atol=1e-6)
    np.testing.assert_allclose(coupling.sum(axis=0), b / b.sum(), atol=1e-5)


def test_the_top_level_goes_through_both_black_boxes():
    asked, problems = [], []

    def partitioner(points, n_parts, rng):
        asked.append(n_parts)
        return kmeans(points, n_parts, rng)

    def matcher(problem):
        problems.append(problem)
        return sinkhorn(problem)

    matcher.max_points = 9
    assert accuracy(*modalities(), partitioner=partitioner, matcher=matcher, alpha=0.4) > 0.95
    (top,) = [problem for problem in problems if problem.dx is not None]
    assert (top.alpha, top.cost.shape, asked[:2]) == (0.4, (9, 9), [9, 9])


def test_threads_do_not_change_the_result():
    x, y, xs, ys, *_ = modalities()
    one, two = (scmrec.match(x, y, mode="fused", shared=(xs, ys), n_jobs=n).coupling for n in (1, 2))
    assert (one != two).nnz == 0


def test_shared_rows_in_the_wrong_order_are_noticed():
    x, y, xs, ys, *_ = modalities()
    with pytest.warns(AlignmentWarning) as caught:
        scmrec.match(x, y, mode="fused", shared=(xs[::-1], ys))
    assert "in their order" in str(caught[-1].message)
