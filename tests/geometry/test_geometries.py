import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scmrec.geometry import build_geometry, coordinates, distinct_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def all_distances(values, metric):
    cells = build_geometry(np.asarray(values, np.float32), metric, np.random.default_rng(0))
    return cells.distances(np.arange(len(cells)), slice(None))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_straight_metrics_equal_scipy(metric, rng):
    x = rng.normal(1, 1, (40, 6))
    expected = cdist(x, x, metric)
    expected = expected if metric == "euclidean" else np.sqrt(2 * np.abs(expected))
    np.testing.assert_allclose(all_distances(x, metric), expected, atol=5e-3)


@pytest.mark.parametrize("n", [600, 5000])
@pytest.mark.parametrize("metric", ["geodesic", "hops"])
def test_paths_follow_an_arc_and_do_not_cut_across(metric, n, rng):
    angles = rng.uniform(0, 1.7 * np.pi, n)
    cells = build_geometry(np.c_[np.cos(angles), np.sin(angles)].astype(np.float32), metric, rng)
    found = cells.distances(np.arange(20), slice(None))
    along = np.abs(angles[:20, None] - angles)
    assert np.corrcoef(found.ravel(), along.ravel())[0, 1] > 0.99
    if metric == "geodesic":
        np.testing.assert_allclose(found, along, atol=0.05)
    np.testing.assert_allclose(found[:, :20], found[:, :20].T, rtol=1e-4)
    assert not found.diagonal().any()


def test_pieces_of_a_graph_are_joined_by_their_shortest_gaps():
    x = np.concatenate([start + np.linspace(0, 1, 60) for start in (0, 5, 20)])[:, None]
    np.testing.assert_allclose(all_distances(x, "geodesic"), cdist(x, x), atol=1e-4)
    hops = all_distances(x, "hops")
    assert hops[0, 59] < hops[0, 60] < hops[0, 120] < np.inf


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "geodesic", "hops"])
@pytest.mark.parametrize("n", [1, 2, 30])
def test_identical_cells_are_at_distance_zero(metric, n):
    np.testing.assert_allclose(all_distances(np.full((n, 3), 0.1), metric), 0, atol=1e-5)


def test_a_matrix_and_a_function_give_the_same_blocks(rng):
    x = rng.normal(size=(50, 3)).astype(np.float32)
    expected = cdist(x, x, "cityblock")
    sources, targets = np.array([3, 3, 9]), np.array([7, 1])
    for values, metric in [(expected, "precomputed"), (x, lambda u, v: cdist(u, v, "cityblock"))]:
        cells = build_geometry(values, metric, rng)
        np.testing.assert_allclose(cells.distances(sources, targets), expected[sources][:, targets], 1e-6)
        np.testing.assert_allclose(cells.distances(sources, slice(5, 9)), expected[sources, 5:9], 1e-6)


def test_coordinates_reproduce_euclidean_distances_beyond_the_landmarks(rng):
    x = rng.normal(size=(700, 8)).astype(np.float32)
    found = coordinates(build_geometry(x, cdist, rng), rng)
    np.testing.assert_allclose(cdist(found, found), cdist(x, x), atol=1e-3)


@pytest.mark.parametrize(
    ("values", "metric", "message"),
    [
        (np.ones((3, 2)), "cosin", "Did you mean 'cosine'"),
        (np.ones((3, 2)), "precomputed", "square matrix"),
        (np.eye(3) - 1, "precomputed", "negative"),
        (np.ones((3, 2)), lambda u, v: np.abs(u - v).sum(), "cdist"),
        (np.ones((3, 2)), lambda u, v: cdist(u, v) * np.nan, "NaN"),
    ],
)
def test_bad_distances_are_refused(values, metric, message):
    with pytest.raises(ValueError, match=message):
        all_distances(values, metric)


def test_distinct_rows_keep_their_order():
    first, sets = distinct_rows(np.array([[2.0, 1], [0, 1], [2, 1], [1, 1]]))
    assert (first.tolist(), sets.tolist()) == ([0, 1, 3], [0, 1, 0, 2])
