import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

import scmrec
from scmrec.geometry import _diffusion
from scmrec.geometry._diffusion import diffusion_coordinates, potential_coordinates, split_gamma
from scmrec.manifold import geometry_weights

both = pytest.mark.parametrize("coordinates", [diffusion_coordinates, potential_coordinates])


@both
@pytest.mark.parametrize("sample", [300, 2048])
def test_distances_follow_a_spiral_and_not_the_space(coordinates, sample, monkeypatch):
    monkeypatch.setattr(_diffusion, "_SAMPLE", sample)
    monkeypatch.setattr(_diffusion, "_BANDWIDTH_SHARE", 0.03)
    along = np.linspace(0, 1, 600)[:, None]
    angles = np.sqrt(20 + 180 * along)
    spiral = np.c_[angles * np.cos(angles), angles * np.sin(angles)].astype(np.float32)
    found = coordinates(spiral, np.random.default_rng(0))
    assert spearmanr(pdist(spiral[::5]), pdist(along[::5]))[0] < 0.5
    assert spearmanr(pdist(found[::5]), pdist(along[::5]))[0] > 0.8


def test_potential_tells_near_clusters_from_far_ones():
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(3, 100, 10))
    clusters[..., 0] += [[0], [10], [24]]
    means = potential_coordinates(clusters.reshape(300, 10), rng).reshape(3, 100, -1).mean(axis=1)
    distances = cdist(means, means)
    assert 1.2 * distances[0, 1] < distances[1, 2] < distances[0, 2]


@both
@pytest.mark.parametrize("n_others", [0, 1, 50])
def test_identical_cells_are_at_distance_zero(coordinates, n_others):
    rng = np.random.default_rng(0)
    found = coordinates(np.r_[np.ones((30, 3)), rng.normal(size=(n_others, 3))], rng)
    assert np.isfinite(found).all()
    assert not pdist(found[:30]).any()


@pytest.mark.parametrize("metric", ["diffusion", "potential", "potential:0.5"])
def test_a_line_is_matched_with_a_spiral(metric):
    along = np.linspace(0, 1, 400)[:, None]
    angles = np.sqrt(20 + 180 * along)
    spiral = np.c_[angles * np.cos(angles), angles * np.sin(angles)]
    found = scmrec.match(along, spiral, mode="gromov", metric=metric, n_clusters=24, quiet=True)
    assert abs(np.corrcoef(found.mapping, along[:, 0])[0, 1]) > 0.95


def test_gamma_is_read_from_the_name():
    assert split_gamma("potential:-0.5") == ("potential", -0.5)
    assert split_gamma("cosine") == ("cosine", 1)
    for name, message in {"potential:2": "from -1 to 1", "potential:half": "potential:0.5"}.items():
        with pytest.raises(ValueError, match=message):
            split_gamma(name)


def test_geometry_weights_even_out_populations_and_ignore_outliers():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [900, 150, 3])
    points = rng.normal(size=(len(labels), 5)) + np.array([0, 10, 1e4])[labels, None]
    common, rare, outliers = np.bincount(labels, geometry_weights(points, rng))
    assert 0.5 < rare / common < 2
    assert outliers < 0.03
