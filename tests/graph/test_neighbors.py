import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scmrec._blocks import workers
from scmrec.graph import _neighbors, neighbors


def search(points, k, **options):
    return neighbors(points, k, rng=np.random.default_rng(0), **options)


def brute_force(points, k):
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    return np.sort(distances, axis=1)[:, :k]


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(_neighbors, "_EXACT_POINTS", 100)
    monkeypatch.setattr(_neighbors, "_PART_SIZE", 32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e4), (1e-25, 0)])
def test_equals_brute_force(dtype, scale, offset):
    points = (np.random.default_rng(0).normal(size=(501, 7)) * scale + offset).astype(dtype)
    indices, distances = search(points, 9)
    np.testing.assert_allclose(distances, brute_force(points, 9), rtol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(cdist(points, points), indices, 1), distances, rtol=1e-4)


def test_tight_clusters_far_apart_and_an_outlier():
    points = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
    points[:150] += 1e4
    points[-1] = 1e7
    np.testing.assert_allclose(search(points, 5)[1], brute_force(points, 5), rtol=1e-4)


@pytest.mark.parametrize("n", [1, 2, 3, 50, 1500])
@pytest.mark.usefixtures("small_parts")
def test_identical_points_find_others_and_never_themselves(n):
    indices, distances = search(np.ones((n, 4), np.float32), 5)
    assert indices.shape == (n, min(5, n - 1))
    assert not distances.any()
    assert all(len({row, *found}) == 1 + len(found) for row, found in enumerate(indices))


def test_queries_may_find_the_point_that_they_equal():
    points = np.random.default_rng(0).normal(size=(60, 3))
    assert search(points, 100, queries=points[5:9])[0][:, 0].tolist() == [5, 6, 7, 8]
    assert search(points, 3, queries=points[:0])[0].shape == (0, 3)


@pytest.mark.usefixtures("small_parts")
def test_search_by_parts_finds_nearly_all_whatever_the_threads():
    points, queries = np.random.default_rng(0).normal(size=(2, 2000, 4)).astype(np.float32)
    with workers(1):
        indices, distances = search(points, 10)
    with workers(2):
        np.testing.assert_array_equal(search(points, 10)[0], indices)
    assert np.mean(distances <= brute_force(points, 10)[:, -1:] * 1.0001) > 0.98
    nearest = search(points, 1, queries=queries)[0][:, 0]
    assert np.mean(nearest == cdist(queries, points).argmin(axis=1)) > 0.98
