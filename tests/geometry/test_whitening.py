import numpy as np
import pytest

from scmrec._linalg import scatter, whitening
from scmrec.geometry import fit_frame, inliers


@pytest.fixture
def cells():
    rng = np.random.default_rng(0)
    return (rng.standard_normal((400, 6)) @ rng.standard_normal((6, 6)) + 50).astype(np.float32)


def test_whitening_gives_unit_covariance(cells):
    centred = cells - cells.mean(axis=0)

    np.testing.assert_allclose(
        np.cov((centred @ whitening(scatter(centred), 0)).T, ddof=0), np.eye(6), atol=1e-3
    )


def test_a_frame_is_centred_scaled_and_can_be_undone(cells):
    frame = fit_frame([cells[:100], cells[100:]], np.random.default_rng(0))
    placed = frame(cells)

    np.testing.assert_allclose([np.abs(placed.mean(axis=0)).max(), placed.var()], [0, 1], atol=1e-3)
    np.testing.assert_allclose(frame.undo(placed - placed[0]), cells - cells[0], atol=1e-3)


def test_only_far_cells_are_outliers(cells):
    cells[[3, 9]] *= 100

    assert np.flatnonzero(~inliers(cells)).tolist() == [3, 9]
