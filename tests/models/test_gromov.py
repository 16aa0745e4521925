import numpy as np
import pytest
from scipy.spatial.distance import cdist

import scmrec
from scmrec.matchers import sinkhorn

N_TYPES = 6


def rotation(n_from, n_to, rng):
    return np.linalg.qr(rng.normal(size=(n_to, n_from)))[0].T


def two_views(seed=0, shares=((6, 5, 4, 3, 2, 1),) * 2, n=(900, 700)):
    """`(x, x_types, y, y_types)`: other cells, axes and noise on each side."""
    rng = np.random.default_rng(seed)
    centres = 4 * rng.normal(size=(N_TYPES, 5))
    sides = []
    for size, share, width, noise in zip(n, shares, (12, 20), (0.2, 0.5), strict=True):
        types = rng.choice(N_TYPES, size, p=np.divide(share, sum(share)))
        latent = centres[types] + 0.5 * rng.normal(size=(size, 5))
        sides += [latent @ rotation(5, width, rng) + noise * rng.normal(size=(size, width)), types]
    return sides


def triangle(seed):
    """Three like clusters at equal distances, so that all six ways to match them are as good."""
    rng = np.random.default_rng(seed)
    types = np.arange(600) % 3
    return 10 * np.eye(5)[types] + rng.normal(size=(600, 5)), types


def one_anchor_a_type(types):
    anchors = np.full(len(types), -1)
    labels, first = np.unique(types, return_index=True)
    anchors[first] = labels
    return anchors


def gromov(x, y, **options):
    return scmrec.match(x, y, mode="gromov", **{"quiet": True, **options})


def accuracy(matching, x_types, y_types):
    return np.mean(y_types[matching.mapping[: len(x_types)]] == x_types)


@pytest.mark.parametrize("metric", ["euclidean", "auto", "geodesic", "cosine", ("auto", "euclidean"), cdist])
def test_types_are_found_without_a_warning(metric):
    x, x_types, y, y_types = two_views()
    assert accuracy(gromov(x, y, metric=metric, quiet=False), x_types, y_types) > 0.98


def test_cells_beyond_the_sample_are_placed_as_well():
    x, x_types, y, y_types = two_views(n=(12_000, 9000))
    assert accuracy(gromov(x, y), x_types, y_types) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_unequal_shares_do_not_mislead(seed):
    x, x_types, y, y_types = two_views(seed, shares=((10, 6, 3, 2, 1, 1), (1, 1, 2, 3, 6, 10)))
    matching = gromov(x, y)
    assert accuracy(matching, x_types, y_types) > 0.95
    assert matching.notes["masses"] == "evened"
    assert accuracy(gromov(x, y, balance=1), x_types, y_types) < 0.7


def test_weights_tell_like_clusters_apart():
    (x, types), (y, _) = triangle(0), triangle(1)
    masses = np.array([1.0, 2, 4])
    matching = gromov(x, y, balance=1, weights=(masses[types], masses[(types + 1) % 3]))
    assert accuracy(matching, types, (types + 1) % 3) > 0.95


@pytest.mark.parametrize("metric", ["euclidean", "auto"])
def test_symmetry_is_doubted_and_anchors_settle_it(metric):
    (x, types), (y, _) = triangle(0), triangle(1)
    with pytest.warns(scmrec.AlignmentWarning, match="anchors=.*links="):
        blind = gromov(x, y, metric=metric, quiet=False)
    assert blind.stability < 0.6
    assert blind.agreement.mean() == pytest.approx(blind.stability, abs=0.05)
    anchored = gromov(x, y, metric=metric, labels=(one_anchor_a_type(types), types), quiet=False)
    assert accuracy(anchored, types, types) > 0.99


def test_an_exact_copy_of_a_symmetric_shape_is_doubted():
    grid = np.indices((12, 7)).reshape(2, -1).T.astype(float)
    assert gromov(grid, grid[::-1] @ rotation(2, 2, np.random.default_rng(0))).stability < 0.6


def test_only_the_cells_that_could_swap_are_doubted():
    centres = np.array([[-8, 0, 0], [8, 0, 0], [0, 15, 0], [0, 35, 9]])
    types = np.arange(800) % 4
    x, y = centres[types] + np.random.default_rng(0).normal(size=(2, 800, 3))
    agreement = gromov(x, y).agreement
    assert agreement[types < 2].mean() < 0.75 < 0.9 < agreement[types >= 2].mean()


@pytest.mark.parametrize("n", [1, 2, 3, 5, 10, 300, 20_000])
def test_a_rigid_copy_finds_each_partner(n):
    rng = np.random.default_rng(n)
    x = rng.gamma(2, size=(n, 8)) * np.linspace(1, 3, 8)
    order = rng.permutation(n)
    y = 50 * (x + 0.02 * rng.normal(size=x.shape))[order] @ rotation(8, 11, rng) + 7
    matching = gromov(x, y)
    assert n == 2 or np.mean(order[matching.mapping] == np.arange(n)) > 0.99
    assert matching.distortion < 0.02


def test_a_matrix_that_is_not_euclidean_finds_its_own_permutation():
    rng = np.random.default_rng(0)
    x, order = rng.random((9, 4)), rng.permutation(9)
    between = cdist(x, x, "chebyshev")
    matching = gromov(between, between[np.ix_(order, order)], metric="precomputed")
    assert order[matching.mapping].tolist() == list(range(9))


@pytest.mark.parametrize("metric", ["euclidean", "auto"])
def test_rotation_scale_and_threads_change_nothing(metric):
    x, _, y, y_types = two_views(n=(400, 300))
    plain = gromov(x, y, metric=metric, n_jobs=1)
    assert (gromov(x, y, metric=metric, n_jobs=3).coupling != plain.coupling).nnz == 0
    moved = gromov(1e-6 * x @ rotation(12, 12, np.random.default_rng(1)), 1e6 * y, metric=metric)
    assert np.mean(y_types[moved.mapping] == y_types[plain.mapping]) > 0.99
    assert moved.distortion == pytest.approx(plain.distortion, rel=0.02)


@pytest.mark.parametrize("metric", ["euclidean", "auto"])
@pytest.mark.parametrize("flaw", ["outliers", "duplicates"])
def test_flawed_cells_leave_the_rest_alone(flaw, metric):
    x, x_types, y, y_types = two_views()
    far = 1e4 * np.random.default_rng(0).normal(size=(5, 12))
    x = np.r_[x, far if flaw == "outliers" else np.zeros((225, 12))]
    assert accuracy(gromov(x, y, metric=metric), x_types, y_types) > 0.98
    assert accuracy(gromov(y, x, metric=metric), y_types, np.r_[x_types, np.full(225, -1)]) > 0.98


@pytest.mark.parametrize("balance", ["auto", 1])
@pytest.mark.parametrize("metric", ["euclidean", "auto"])
@pytest.mark.parametrize(("n", "m", "spread"), [(1, 40, 1), (40, 1, 1), (3, 200, 1), (50, 60, 0)])
def test_sides_with_hardly_any_geometry_still_give_a_coupling(n, m, spread, metric, balance):
    rng = np.random.default_rng(0)
    matching = gromov(
        spread * rng.normal(size=(n, 5)), rng.normal(size=(m, 2)), metric=metric, balance=balance
    )
    np.testing.assert_allclose(matching.coupling.sum(axis=1), 1 / n)
    assert np.isfinite([matching.distortion, matching.stability]).all()


def test_a_balanced_coupling_is_as_good_as_pots():
    import ot

    x, _, y, _ = two_views(n=(300, 300))
    dx, dy = (between / between.mean() for between in (cdist(x, x), cdist(y, y)))
    oracle = ot.gromov.gromov_wasserstein2(dx, dy) ** 0.5
    assert gromov(x, y, balance=1).distortion < 1.05 * oracle


def test_the_black_boxes_and_their_options_reach_the_top_level():
    x, x_types, y, y_types = two_views()
    asked, problems = [], []

    def partitioner(points, n_parts, rng):
        asked.append(n_parts)
        return scmrec.partition.kmeans(points, n_parts, rng)

    def matcher(problem):
        problems.append(problem)
        return sinkhorn(problem)

    matching = gromov(x, y, partitioner=partitioner, matcher=matcher, n_clusters=30, epsilon=0.012, n_jobs=1)
    top = [problem for problem in problems if problem.dx is not None]
    assert asked[:2] == [30, 30]
    assert top[-1].dx.shape == (30, 30)
    assert top[-1].epsilon == pytest.approx(0.012)
    assert accuracy(matching, x_types, y_types) > 0.98

    problems.clear()
    matcher.max_points = 10
    gromov(x, y, matcher=matcher)
    assert [problem.dx.shape for problem in problems if problem.dx is not None] == [(10, 10)]


@pytest.mark.parametrize(("name", "least"), [("snare_cell_lines", 0.93), ("scnmt_accessibility", 0.66)])
def test_one_default_serves_pairs_that_need_different_metrics(real_pair, name, least):
    query, reference, truth = real_pair(f"modalities/{name}")
    with pytest.warns(scmrec.AlignmentWarning, match="unstable"):
        scmrec.tl.mrec_align(query, reference, labels="cell_type", use_rep="X", mode="gromov")
    assert np.mean(query.obs["mrec_cell_type"].astype(str) == truth["cell_type"].astype(str)) > least


def test_expression_finds_its_place_along_the_embryo(real_pair):
    query, reference, truth = real_pair("modalities/bdtnp")
    found = reference.X[gromov(query.X, reference.X, metric="auto").mapping, 0]
    true = reference.X[reference.obs.set_index("pair_id").index.get_indexer(truth["pair_id"]), 0]
    assert abs(np.corrcoef(found, true)[0, 1]) > 0.97


def test_a_shapeless_blob_is_doubted():
    x, y = np.random.default_rng(0).normal(size=(2, 600, 10))
    assert gromov(x, y).stability < 0.6


def test_a_copy_with_no_principal_axes_finds_each_partner():
    rng = np.random.default_rng(0)
    x = rng.standard_t(5, size=(800, 30))
    x = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0]
    y = (x + 0.02 * x.std() * rng.normal(size=x.shape))[::-1] @ rotation(30, 30, rng)
    assert np.mean(gromov(x, y).mapping == np.arange(800)[::-1]) > 0.99
