import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scmrec.graph import nearest
from scmrec.partition import PARTITIONERS, Cover, fit_parts, kmeans


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ["kmeans", "hierarchical"])
def test_separate_clusters_become_the_parts(name, rng):
    truth = rng.integers(4, size=400)
    points = (100 * np.eye(4)[truth] + rng.normal(size=(400, 4))).astype(np.float32)
    parts = fit_parts(PARTITIONERS[name], points, 4, rng)
    assert len(parts) == len(set(zip(truth, parts.labels, strict=True))) == 4
    np.testing.assert_allclose(parts.centres[parts.labels[0]], points[truth == truth[0]].mean(0), atol=1e-3)


@pytest.mark.parametrize("name", PARTITIONERS)
def test_identical_rows_are_still_split(name, rng):
    parts = fit_parts(PARTITIONERS[name], np.ones((50, 3), np.float32), 5, rng)
    assert np.bincount(parts.labels).tolist() == [10] * 5


@pytest.mark.parametrize("overlap", [0.2, 1.0])
def test_a_cover_overlaps_as_much_as_asked(overlap, rng):
    points = rng.normal(size=(2000, 3)).astype(np.float32)
    assert fit_parts(Cover(kmeans, overlap), points, 10, rng).overlap == pytest.approx(overlap, abs=0.02)


def test_nearest_centre_agrees_with_brute_force_far_from_the_origin(rng):
    points, centres = (1000 + rng.normal(size=(n, 5)).astype(np.float32) for n in (500, 20))
    assert (nearest(points, centres) == cdist(points, centres).argmin(axis=1)).mean() > 0.99


@pytest.mark.parametrize("answer", [None, np.zeros(3, int), np.zeros(20), np.zeros((20, 2), bool)])
def test_a_wrong_answer_is_refused(answer, rng):
    with pytest.raises(ValueError, match="The partitioner returned"):
        fit_parts(lambda *_: answer, rng.normal(size=(20, 2)), 2, rng)
