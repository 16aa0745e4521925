import numpy as np
import pytest
from scipy import sparse

from scmrec.transfer import project, vote


@pytest.fixture
def plan():
    """A dense plan whose first and last rows are empty."""
    rng = np.random.default_rng(0)
    plan = rng.random((60, 40)) * (rng.random((60, 40)) < 0.15)
    plan[[0, -1]] = 0
    return plan / plan.sum()


@pytest.mark.parametrize("n_labels", [1, 5, 3000])
def test_the_vote_is_the_mass_by_label(plan, n_labels):
    codes = np.random.default_rng(1).integers(-1, n_labels, 40).astype(np.int16)
    mass = plan @ (codes[:, None] == np.arange(n_labels))
    cast = mass.sum(axis=1) > 0

    tally = vote(sparse.csr_array(plan), codes, n_labels)

    np.testing.assert_array_equal(tally.winners, np.where(cast, mass.argmax(axis=1), -1))
    np.testing.assert_allclose(tally.shares.toarray()[cast], mass[cast] / mass[cast].sum(1, keepdims=True))
    assert tally.shares.toarray()[~cast].sum() == 0


def test_a_tie_goes_to_the_first_label():
    assert vote(sparse.csr_array([[0.5, 0.5]]), np.array([2, 1]), 3).winners.tolist() == [1]


@pytest.mark.parametrize("n_labels", [0, 2])
def test_a_reference_without_labels_elects_nobody(plan, n_labels):
    assert (vote(sparse.csr_array(plan), np.full(40, -1), n_labels).winners == -1).all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("missing", [0, 0.4])
def test_projection_is_the_mean_of_the_known_values(plan, container, missing):
    rng = np.random.default_rng(2)
    values = np.where(rng.random((40, 3)) < missing, np.nan, rng.poisson(1, (40, 3)))
    with np.errstate(invalid="ignore"):
        expected = (plan @ np.nan_to_num(values)) / (plan @ ~np.isnan(values))

    np.testing.assert_allclose(project(sparse.csr_array(plan), container(values)), expected)
