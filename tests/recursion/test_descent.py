import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from scmrec import match
from scmrec.matchers import Problem, sinkhorn
from scmrec.partition import kmeans
from scmrec.pp import mrec_prepare
from scmrec.recursion._sparse import thin


def blobs(n, seed, dims=5):
    rng = np.random.default_rng(seed)
    centres = 4 * np.random.default_rng(0).normal(size=(6, dims))
    return centres[rng.choice(6, n, p=rng.dirichlet(np.full(6, 3.0)))] + rng.normal(size=(n, dims))


def transport(x, y, **options):
    return match(x, y, mode="wasserstein", correct=False, **options)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    mode=st.sampled_from(["wasserstein", "gromov", "fused"]),
    sizes=st.tuples(st.integers(1, 150), st.integers(1, 150)),
    dims=st.integers(1, 4),
    balance=st.sampled_from(["auto", 0, 0.5, 1]),
    leaf_size=st.sampled_from([2, 16, 512]),
    partitioner=st.sampled_from(["kmeans", "voronoi", "hierarchical", "cover"]),
    n_values=st.sampled_from([1, 3, 10**6]),
    scale=st.sampled_from([1e-6, 1, 1e6]),
    seed=st.integers(0, 99),
)
def test_every_result_is_a_sparse_coupling(
    mode, sizes, dims, balance, leaf_size, partitioner, n_values, scale, seed
):
    rng = np.random.default_rng(seed)
    x, y = (scale * rng.integers(n_values, size=(size, dims)) / n_values for size in sizes)
    a, b = (np.append(1, rng.choice([0, 0.01, 1, 5], size - 1)) for size in sizes)
    result = match(
        x,
        y,
        mode=mode,
        shared=(x, y) if mode == "fused" else None,
        weights=(a, b),
        balance=balance,
        leaf_size=leaf_size,
        partitioner=partitioner,
        quiet=True,
    )
    plan = result.coupling.toarray()
    assert plan.min() >= 0
    assert result.coupling.nnz <= 32 * sum(sizes)
    np.testing.assert_allclose(plan.sum(axis=1), a / a.sum(), rtol=1e-9)
    assert not plan[:, b == 0].any()
    if balance == 1:
        assert np.abs(plan.sum(axis=0) - b / b.sum()).sum() < 1e-4
    np.testing.assert_array_equal(result.mapping, np.where(a > 0, plan.argmax(axis=1), -1))
    assert np.isfinite(result.distortion)
    assert all(np.isfinite(side).all() for side in result.joint)


@pytest.mark.parametrize(
    ("dims", "options"),
    [
        (2, {}),
        (20, {}),
        (20, {"partitioner": "voronoi"}),
        (20, {"partitioner": "cover"}),
        (20, {"matcher": "sinkhorn"}),
    ],
)
def test_balanced_transport_costs_nearly_the_optimum(dims, options):
    x, y = np.split(blobs(3700, 1, dims), [2000])
    cost = cdist(x, y, "sqeuclidean")
    result = match(x, y, mode="wasserstein", balance=1, **options)
    paid = result.coupling.multiply(cost).sum()
    assert paid < 1.05 * ot.emd2([], [], cost, numItermax=10**7)
    assert result.distortion == pytest.approx(paid**0.5, rel=1e-4)


@pytest.mark.parametrize("dims", [2, 30])
@pytest.mark.parametrize("name", ["pbmc_kang_donors", "pancreas_human_mouse", "flow_hipc_tcells"])
def test_balanced_transport_of_real_cells_costs_nearly_the_optimum(real_pair, name, dims):
    query, reference, _ = real_pair(f"batches/{name}")
    mrec_prepare(query, reference)
    x, y = (side.obsm["mrec_prepared"][:2000, :dims] for side in (query, reference))
    cost, coupling = cdist(x, y, "sqeuclidean"), match(x, y, mode="wasserstein", balance=1).coupling
    assert coupling.multiply(cost).sum() < 1.05 * ot.emd2([], [], cost, numItermax=10**7)
    assert np.abs(coupling.sum(axis=0) - 1 / len(y)).sum() < 1e-4


# Without polish, parts of a dozen cells lose far more than those of a large input do.
@pytest.mark.parametrize("epsilon", ["auto", 0.003])
def test_a_hurried_balanced_descent_keeps_the_marginals_and_nearly_the_cost(monkeypatch, epsilon):
    x, y = blobs(3000, 1, 10), blobs(2500, 2, 10)
    careful = transport(x, y, balance=1, epsilon=epsilon)
    monkeypatch.setattr("scmrec.recursion._descent._LARGE", 0)

    hurried = transport(x, y, balance=1, epsilon=epsilon)

    assert np.abs(hurried.coupling.sum(axis=0) - 1 / len(y)).sum() < 1e-4
    assert careful.distortion != hurried.distortion < 1.1 * careful.distortion


def test_selecting_first_gives_the_coupling_of_the_dense_plans():
    x, y = blobs(2500, 1), blobs(2000, 2)
    options = {"weights": (None, np.linspace(0.1, 1, 2000)), "leaf_size": 64}

    first, dense = (transport(x, y, matcher=each, **options) for each in (sinkhorn, lambda p: sinkhorn(p)))

    assert abs(first.coupling - dense.coupling).sum() < 1e-3


def test_free_cells_find_their_nearest_neighbour_through_the_recursion():
    x, y = blobs(3000, 1), blobs(3000, 2)
    mapping = transport(x, y, leaf_size=32).mapping
    assert (mapping == cdist(x, y).argmin(axis=1)).mean() > 0.95


def test_more_balance_keeps_the_reference_marginal_better():
    x, y = blobs(1500, 1), blobs(1500, 2)
    errors = [
        np.abs(transport(x, y, balance=b).coupling.sum(axis=0) - 1 / 1500).sum() for b in (0, 0.5, 0.9, 1)
    ]
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize("balance", [0, 1])
def test_the_black_boxes_are_called_at_every_depth_on_small_problems(balance):
    cut, solved = [], []

    def partitioner(points, n_parts, rng):
        cut.append(n_parts)
        return kmeans(points, n_parts, rng)

    def matcher(problem):
        solved.append(len(problem.a))
        return sinkhorn(problem)

    x, y = blobs(600, 1), blobs(600, 2)
    transport(x, y, partitioner=partitioner, matcher=matcher, n_clusters=3, leaf_size=10, balance=balance)
    assert cut.count(3) > 1 + 3 + 9
    assert max(solved) <= 64


@pytest.mark.parametrize("balance", [0, 1])
def test_a_partitioner_that_peels_off_one_cell_still_ends(balance):
    def peel(points, n_parts, rng):
        return (np.arange(len(points)) == 0).astype(int)

    result = transport(blobs(3000, 1), blobs(100, 2), partitioner=peel, leaf_size=100, balance=balance)
    assert result.coupling.sum() == pytest.approx(1)


@pytest.mark.parametrize("balance", [0, 1])
def test_identical_cells_take_linear_work(balance):
    entries = []

    def matcher(problem):
        entries.append(problem.cost.size)
        return sinkhorn(problem)

    x = np.ones((20_000, 2))
    transport(x, x, matcher=matcher, balance=balance, leaf_size=64)
    assert sum(entries) < 600 * len(x)


@pytest.mark.parametrize("mode", ["wasserstein", "gromov", "fused"])
@pytest.mark.parametrize("balance", ["auto", 1])
def test_the_number_of_threads_changes_nothing(mode, balance):
    x, y = blobs(3000, 1), blobs(2500, 2)
    options = {"mode": mode, "shared": (x, y) if mode == "fused" else None, "balance": balance, "quiet": True}
    one, three = (match(x, y, n_jobs=n_jobs, rng=5, **options) for n_jobs in (1, 3))
    assert (one.coupling != three.coupling).nnz == 0
    assert one.distortion == three.distortion


@pytest.mark.parametrize("balance", [0, 1])
def test_anchors_keep_their_label_against_the_distances(balance):
    x, y = blobs(900, 1), blobs(900, 2)
    labels = (y[:, 0] > np.median(y[:, 0])).astype(int)
    anchors = np.full(900, -1)
    anchors[np.argsort(x[:, 0])[:5]] = 1
    mapping = transport(x, y, labels=(anchors, labels), balance=balance, leaf_size=64).mapping
    assert (labels[mapping[anchors == 1]] == 1).all()


@pytest.mark.parametrize("n_values", [2, 10**6])
@pytest.mark.parametrize("width", [3, 64, 700])
def test_thinning_keeps_the_heaviest_entries(width, n_values):
    plan = np.random.default_rng(0).integers(n_values, size=(20, width)).astype(np.float32) + n_values
    counts, columns, values = thin(plan, Problem(a=np.ones(20), b=np.ones(width), balance=0), 16)
    kept = min(16, width)
    assert (counts == kept).all()
    np.testing.assert_array_equal(np.sort(values.reshape(20, kept)), np.sort(plan)[:, -kept:])
    np.testing.assert_array_equal(plan[np.repeat(np.arange(20), kept), columns], values)
