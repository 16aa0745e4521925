import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from scmrec.graph import (
    DenseWalk,
    Walk,
    classical_scaling,
    compress,
    decay_kernel,
    interpolate,
    metric_scaling,
    normalize_density,
    spectral_entropy,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def points(rng):
    return rng.normal(size=(60, 3))


@pytest.fixture
def kernel(points, rng):
    return decay_kernel(points, knn=5, decay=2, knn_max=60, rng=rng)


def dense_power(kernel, t):
    affinities = kernel.toarray().astype(float)
    return np.linalg.matrix_power(affinities / affinities.sum(axis=1, keepdims=True), t)


@pytest.mark.parametrize("decay", [1, 2, 40])
def test_kernel_equals_its_formula(points, rng, decay):
    distances = cdist(points, points)
    directed = np.exp(-((distances / np.sort(distances)[:, 5:6]) ** decay))
    kernel = decay_kernel(points, knn=5, decay=decay, knn_max=60, rng=rng)
    np.testing.assert_allclose(kernel.toarray(), (directed + directed.T) / 2, atol=1e-4)


def test_density_normalisation_evens_out_where_the_walk_stays(rng):
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    angles += 0.6 * np.sin(angles)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    kernel = sparse.csr_array(np.exp(-cdist(circle, circle, "sqeuclidean") / 0.02))
    stationary = normalize_density(kernel).sum(axis=1)
    assert np.mean(circle[:, 0] < 0) > 0.65
    assert stationary[circle[:, 0] < 0].sum() / stationary.sum() == pytest.approx(0.5, abs=0.01)


def test_filters_equal_dense_powers(kernel, points):
    walk = Walk.on(kernel)
    np.testing.assert_allclose(walk.lowpass(points, 3), dense_power(kernel, 3) @ points, atol=1e-5)
    np.testing.assert_allclose(walk.highpass(points, 2), points - dense_power(kernel, 2) @ points, atol=1e-5)
    for t, band in zip((1, 2, 4), walk.wavelets(points, 3), strict=True):
        np.testing.assert_allclose(
            band, (dense_power(kernel, t) - dense_power(kernel, 2 * t)) @ points, atol=1e-5
        )


def test_diffusion_map_gives_the_diffusion_distance(kernel):
    stationary = kernel.sum(axis=1) / kernel.sum()
    expected = pdist(dense_power(kernel, 3) / np.sqrt(stationary))
    np.testing.assert_allclose(pdist(DenseWalk(kernel.toarray()).diffusion_map(59, 3)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("gamma", "formula"), [(1, np.log), (1 - 1e-9, np.log), (0, lambda p: 2 * p**0.5), (-1, lambda p: p)]
)
def test_potential_gives_the_information_distance(kernel, gamma, formula):
    potential = DenseWalk(kernel.toarray()).potential(5, gamma)
    np.testing.assert_allclose(pdist(potential), pdist(formula(dense_power(kernel, 5))), rtol=1e-4)


def test_entropy_falls_to_that_of_the_components():
    entropy = spectral_entropy(np.array([1, 1, 0.5, -0.2]))
    assert np.all(np.diff(entropy) <= 1e-12)
    assert entropy[-1] == pytest.approx(np.log(2))


def test_a_slower_walk_has_a_later_knee():
    def blocks(stay):
        return DenseWalk(np.kron(np.eye(3), stay * np.eye(20) + (1 - stay) / 20))

    assert blocks(0.2).knee_time() < blocks(0.6).knee_time() < blocks(0.8).knee_time()


def test_landmarks_keep_the_mass_and_the_slowest_harmonic(rng):
    line = np.linspace(0, 1, 600)[:, None]
    kernel = decay_kernel(line, knn=10, decay=2, rng=rng)
    landmarks = compress(line, kernel, 50, rng)
    assert len(landmarks.walk.affinities) <= 50
    assert landmarks.walk.affinities.sum() == pytest.approx(kernel.sum(), rel=1e-4)
    slowest = landmarks.spread(landmarks.walk.harmonics(1)[1])[:, 0]
    assert abs(np.corrcoef(slowest, np.cos(np.pi * line[:, 0]))[0, 1]) > 0.99


@pytest.mark.parametrize("scaling", [classical_scaling, metric_scaling])
def test_scaling_recovers_a_flat_shape(scaling, rng):
    rows = rng.normal(size=(40, 2)) @ rng.normal(size=(2, 9)) + 100
    np.testing.assert_allclose(pdist(scaling(rows, 2)), pdist(rows), rtol=1e-2)


def test_metric_scaling_fits_a_curved_shape_better_than_classical(points):
    def stress(layout):
        return np.mean((pdist(layout) / pdist(points) - 1) ** 2)

    assert stress(metric_scaling(points, 2)) < 0.7 * stress(classical_scaling(points, 2))


def test_interpolation_follows_a_smooth_function(rng):
    known, asked = np.linspace(0, 3, 200)[:, None], rng.uniform(0.1, 2.9, (50, 1))
    np.testing.assert_allclose(interpolate(known, np.sin(known), asked, 4, rng), np.sin(asked), atol=0.01)
