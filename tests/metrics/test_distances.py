import numpy as np
import ot
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from scmrec import metrics
from scmrec.metrics import _exact


def small_case(seed=0):
    rng = np.random.default_rng(seed)
    plan = rng.random((12, 9)) * (rng.random((12, 9)) < 0.3)
    return plan / plan.sum(), rng.normal(size=(12, 3)), 5 * rng.normal(size=(9, 2))


def large_case(n_partners, n=1500):
    """A noisy copy, sorted by cluster, with a tenth of the mass sent to `n_partners` random cells."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 5)) + 4 * rng.normal(size=(4, 5)).repeat(n // 4, axis=0)
    strays = csr_array((np.full(n, 0.1), (np.arange(n), rng.integers(n_partners, size=n))), shape=(n, n))
    return strays + 0.9 * csr_array(np.eye(n)), x, 3 * x + rng.normal(size=x.shape)


def gaps(dx, dy):
    return np.abs(dx[:, None, :, None] - dy[None, :, None, :])


@pytest.mark.parametrize("p", [1, 2, 3.5, 200])
@pytest.mark.parametrize("scaled", [False, True])
def test_exact_distortion_is_the_fourfold_sum(p, scaled, monkeypatch):
    monkeypatch.setattr(_exact, "_BLOCK", 50)
    plan, x, y = small_case()
    dx, dy = cdist(x, x), cdist(y, y)
    if scaled:
        dx, dy = dx / dx.mean(), dy / dy.mean()
    expected = np.einsum("ijkl,ij,kl", gaps(dx, dy) ** p, plan, plan) ** (1 / p)
    estimate = metrics.distortion(plan, x, y, p=p, scaled=scaled)
    assert (float(estimate), estimate.standard_error) == (pytest.approx(expected, rel=1e-5), 0)


def test_the_unscaled_value_is_pots():
    _, x, y = small_case()
    dx, dy = cdist(x, x, "cityblock"), cdist(y, y)
    plan, log = ot.gromov.gromov_wasserstein(dx, dy, log=True)
    for first, metric in ((dx, "precomputed"), (x, lambda u, v: cdist(u, v, "cityblock"))):
        found = metrics.distortion(plan, first, y, metric=(metric, "euclidean"), scaled=False)
        assert found.value**2 == pytest.approx(log["gw_dist"], rel=1e-5)


@pytest.mark.parametrize(("n_partners", "p", "scaled"), [(1500, 2, True), (20, 2, True), (20, 1, False)])
def test_samples_centre_on_the_exact_value_and_spread_by_their_standard_error(n_partners, p, scaled):
    case = large_case(n_partners)
    exact = metrics.distortion(*case, p=p, scaled=scaled).value
    samples = [metrics.distortion(*case, p=p, scaled=scaled, n_pairs=1024, rng=seed) for seed in range(40)]
    values, error = [s.value for s in samples], np.mean([s.standard_error for s in samples])
    assert np.mean(values) == pytest.approx(exact, abs=error / 2)
    assert 0.5 < np.std(values) / error < 1.4


def test_weights_set_the_scale_alike_in_the_sample_and_the_sum():
    case, weights = large_case(1500), (None, np.linspace(0, 1, 1500) ** 8)
    exact = metrics.distortion(*case, weights=weights).value
    sampled = metrics.distortion(*case, weights=weights, n_pairs=4096)
    assert sampled.value == pytest.approx(exact, abs=4 * sampled.standard_error)
    assert exact > 1.5 * metrics.distortion(*case).value


@pytest.mark.parametrize("n_pairs", [None, 256])
@pytest.mark.parametrize("scale", [0, 1e-6, 1e6])
def test_a_similar_copy_has_no_distortion(n_pairs, scale):
    rng = np.random.default_rng(0)
    x, order = scale * rng.normal(size=(400, 4)), rng.permutation(400)
    assert metrics.distortion(order, 7 * x[order, ::-1] + 1, x, n_pairs=n_pairs).value < 1e-5


def test_pairs_are_drawn_by_their_mass():
    plan, *_ = small_case()
    drawn = np.zeros_like(plan)
    np.add.at(drawn, metrics.sample_pairs(csr_array(plan), 100_000, np.random.default_rng(0)), 1e-5)
    np.testing.assert_allclose(drawn, plan, atol=2e-3)
    assert not drawn[plan == 0].any()


def test_worst_distortion_and_its_bound():
    plan, x, y = small_case()
    plan[np.arange(12), np.arange(12) % 9] += 1e-9
    worst = gaps(cdist(x, x), cdist(y, y))[plan > 0][:, plan > 0].max()
    assert metrics.worst_distortion(plan, x, y) == pytest.approx(worst)
    assert metrics.gromov_hausdorff_bound(plan, x, y) == pytest.approx(worst / 2)
    plan[:, 0] = 0
    with pytest.raises(ValueError, match="1 reference cells have no match"):
        metrics.gromov_hausdorff_bound(plan, x, y)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_distances_in_one_space(p):
    x, y = np.random.default_rng(0).normal(size=(2, 30, 3))
    across = cdist(x, y)
    rows, partners = linear_sum_assignment(across**p)
    best = np.mean(across[rows, partners] ** p) ** (1 / p)
    assert metrics.wasserstein(x, y, p=p) == pytest.approx(best)
    assert metrics.transport_distance(partners, x, y, p=p) == pytest.approx(best)
    assert metrics.hausdorff(x, y) == pytest.approx(max(across.min(0).max(), across.min(1).max()))


def test_refusals_name_their_cause():
    plan, x, y = small_case()
    with pytest.raises(ValueError, match="Give the query first"):
        metrics.distortion(plan.T, x, y)
    with pytest.raises(ValueError, match="non-negative"):
        metrics.distortion(-plan, x, y)
    with pytest.raises(ValueError, match="NaN"):
        metrics.distortion(plan, x * np.nan, y)
    with pytest.raises(ValueError, match="one space"):
        metrics.hausdorff(x, y)
    with pytest.raises(ValueError, match="n_pairs="):
        metrics.distortion(np.ones((500, 500)), np.zeros(500), np.zeros(500), p=1)
    with pytest.raises(MemoryError, match="transport_distance"):
        metrics.wasserstein(np.zeros(10**6), np.zeros(10**6))
