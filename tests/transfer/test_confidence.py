import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from scmrec import match
from scmrec.transfer import confidence, novelty, vote


def blobs(n, n_types, spread, seed):
    rng = np.random.default_rng(seed)
    types = rng.integers(n_types, size=n)
    return spread * np.eye(10)[types] + rng.standard_normal((n, 10)), types


def familiarity(scores):
    return np.exp(-np.nan_to_num(scores))


def judge(coupling, codes, x, y):
    tally = vote(coupling, codes, codes.max() + 1)
    return tally.winners, confidence(
        tally, coupling, codes, None if x is None else (x, y), np.random.default_rng(0)
    ).of_winners


@pytest.mark.parametrize("n", [1500, 6000])
@pytest.mark.parametrize("with_joint", [True, False])
def test_the_confidence_is_the_chance_of_being_right(n, with_joint):
    (x, types), (y, known) = blobs(n, 4, 2.5, 1), blobs(1500, 4, 2.5, 2)
    matching = match(x, y, mode="wasserstein", labels=known)

    labels, certainty = judge(matching.coupling, known, *(matching.joint if with_joint else (None, None)))

    right = labels == types
    assert np.abs(np.bincount((certainty * 9.999).astype(int), certainty - right)).sum() / n < 0.06
    assert roc_auc_score(right, certainty) > 0.8


def test_each_column_has_its_own_confidence():
    (x, _), (y, known) = blobs(500, 4, 8, 1), blobs(500, 4, 8, 2)
    matching = match(x, y, mode="wasserstein", labels=known)
    unrelated = np.random.default_rng(3).integers(4, size=500)

    assert judge(matching.coupling, known, *matching.joint)[1].mean() > 0.95
    assert judge(matching.coupling, unrelated, *matching.joint)[1].mean() < 0.4


def test_an_unlabelled_type_is_doubted_and_labels_missing_at_random_are_not():
    (x, types), (y, known) = blobs(500, 4, 6, 1), blobs(800, 4, 6, 2)
    gaps = np.where(np.random.default_rng(3).random(800) < 0.7, -1, known)
    for codes, doubted in [(np.where(known == 0, -1, known), types == 0), (gaps, np.zeros(500, bool))]:
        matching = match(x, y, mode="wasserstein", labels=codes)
        certainty = judge(matching.coupling, codes, *matching.joint)[1]

        assert np.mean((certainty < 0.5) == doubted) > 0.97


def test_a_few_cells_keep_their_confidence():
    (x, types), (y, known) = blobs(500, 4, 8, 1), blobs(500, 4, 8, 2)
    matching = match(x, y, mode="wasserstein", labels=known)
    rows = np.unique(types, return_index=True)[1]

    assert judge(matching.coupling[rows], known, matching.joint[0][rows], matching.joint[1])[1].min() > 0.9


def test_a_cell_without_a_vote_has_no_confidence_and_no_novelty():
    coupling = sparse.csr_array([[0.5, 0, 0], [0, 0, 0], [0, 0.5, 0]])
    x, y = np.float32([[1], [0], [5]]), np.float32([[1], [5], [0]])

    certainty = judge(coupling, np.array([0, -1, 1]), x, y)[1]
    assert certainty[0] > 0.85
    assert not certainty[1:].any()
    scores = novelty(coupling, x, y, np.random.default_rng(0))
    assert np.isnan(scores).tolist() == [False, True, False]
    assert np.isfinite(familiarity(scores)).all()


@pytest.mark.parametrize("n", [60, 600, 6000])
def test_a_type_that_the_reference_lacks_is_novel(n):
    (x, types), (y, known) = blobs(n, 5, 6, 1), blobs(800, 4, 6, 2)
    matching = match(x + 1, y, mode="wasserstein", labels=known)

    scores = novelty(matching.coupling, *matching.joint, np.random.default_rng(0))

    assert roc_auc_score(types == 4, scores) > 0.97
    assert familiarity(scores)[types == 4].mean() < 0.5 < 0.95 < familiarity(scores)[types < 4].mean()


def test_small_types_that_the_reference_has_are_familiar():
    rng = np.random.default_rng(0)
    centres, (types, known) = 6 * rng.standard_normal((30, 10)), rng.integers(30, size=(2, 450))
    x, y = (centres[each] + rng.standard_normal((450, 10)) for each in (types, known))
    matching = match(x + 0.3, y, mode="wasserstein", labels=known)

    assert familiarity(novelty(matching.coupling, *matching.joint, rng)).min() > 0.5


@pytest.mark.parametrize("n", [600, 6000])
def test_a_lone_far_cell_is_the_most_novel(n):
    (x, _), (y, known) = blobs(n, 4, 6, 1), blobs(800, 4, 6, 2)
    x[7, -1] = 40
    matching = match(x, y, mode="wasserstein", labels=known)

    assert novelty(matching.coupling, *matching.joint, np.random.default_rng(0)).argmax() == 7


@pytest.mark.parametrize("n", [1, 50, 5000])
def test_identical_cells_are_certain_and_not_novel(n):
    x, y = np.ones((n, 3), np.float32), np.ones((4, 3), np.float32)
    coupling = sparse.csr_array(np.full((n, 4), 0.25 / n))

    np.testing.assert_allclose(judge(coupling, np.zeros(4, int), x, y)[1], 1, rtol=1e-6)
    assert novelty(coupling, x, y, np.random.default_rng(0)).max() < 0.5
