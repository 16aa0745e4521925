import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import rankdata

from scmrec import metrics


def test_unassigned_is_wrong_and_unknown_truth_is_left_out():
    predicted = pd.Series(["a", None, "b", "b", "c"], dtype="category")
    truth = pd.Series(["a", "a", "b", "a", None], dtype="string", index=[4, 3, 2, 1, 0])
    assert metrics.label_accuracy(predicted, truth) == 0.5
    with pytest.raises(ValueError, match="one for each cell"):
        metrics.label_accuracy(predicted[:1], truth)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.1, 7), (1e-6, 0), (1e6, 1e9)])
def test_foscttm_is_the_partners_mean_rank_with_ties_shared(scale, offset):
    rng = np.random.default_rng(0)
    x = rng.integers(4, size=(1100, 3)).astype(float)
    y = x + rng.integers(2, size=x.shape)
    ranks = [rankdata(cdist(x, y), axis=axis).diagonal() - 1 for axis in (0, 1)]
    assert metrics.foscttm(scale * x + offset, scale * y + offset) == pytest.approx(np.mean(ranks) / 1099)


def test_foscttm_of_a_copy_is_perfect_and_of_a_collapse_is_chance():
    y = np.random.default_rng(0).normal(size=(50, 4))
    assert metrics.foscttm(y, y) == 0
    assert metrics.foscttm(np.full_like(y, 0.3), y) == pytest.approx(0.5)


def test_error_curve_area_integrates_the_curve():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(300, 3))
    predicted = truth + 2 * rng.normal(size=truth.shape)
    errors = np.linalg.norm(predicted - truth, axis=1)
    for radius in (None, 2.0):
        radii = np.linspace(0, radius or pdist(truth).max(), 5000)
        area = (errors <= radii[:, None]).mean()
        assert metrics.error_curve_area(predicted, truth, radius=radius) == pytest.approx(area, abs=1e-3)
    assert metrics.error_curve_area(truth[:1], truth[:1]) == 1
