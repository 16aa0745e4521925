import numpy as np
import pytest
from anndata import AnnData
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from scmrec import datasets, pp, tl


def planted(n_cells, seed):
    """Five clusters in ten dimensions, with 2% of the cells scattered around them."""
    rng, centres = np.random.default_rng(seed), 3 * np.random.default_rng(0).normal(size=(5, 10))
    points = centres[rng.integers(5, size=n_cells)] + rng.normal(size=(n_cells, 10))
    outlier = np.arange(n_cells) % 50 == 0
    points[outlier] = rng.uniform(-12, 12, (outlier.sum(), 10))
    return AnnData(points, obs={"outlier": outlier}, obsp={"distances": cdist(points, points)})


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "wasserstein"},
        {"mode": "gromov"},
        {"mode": "fused"},
        {"mode": "gromov", "use_rep": "distances", "metric": "precomputed"},
    ],
)
def test_planted_outliers_are_found_on_both_sides(options):
    sides = tl.mrec_outliers(planted(600, 1), planted(500, 2), **{"use_rep": "X", **options}, copy=True)
    for side in sides:
        assert roc_auc_score(side.obs["outlier"], side.obs["mrec_outlier_score"]) >= 0.95


def test_an_empty_cell_has_no_score_and_an_alignment_stays():
    query, reference = datasets.simulated_rna(120, 120, n_genes=200)
    query.X.data[: query.X.indptr[1]] = 0
    pp.mrec_prepare(query, reference)
    tl.mrec_align(query, reference, labels="cell_type")
    before = query.obs.copy()
    tl.mrec_outliers(query, reference, n_rounds=1)
    assert list(np.flatnonzero(query.obs.pop("mrec_outlier_score").isna())) == [0]
    assert query.obs.equals(before)


@pytest.mark.parametrize("mode", ["wasserstein", "gromov"])
@pytest.mark.parametrize("points", [np.ones((1, 2)), np.eye(3), np.ones((20, 2))])
def test_tiny_and_identical_sides_get_finite_scores(mode, points):
    query, reference = AnnData(points), AnnData(points.copy())
    tl.mrec_outliers(query, reference, use_rep="X", mode=mode, n_rounds=1)
    assert np.isfinite(query.obs["mrec_outlier_score"]).all()
