import numpy as np
import pytest

from scmrec import match
from scmrec.transfer import vote

N_TYPES = 5


@pytest.fixture
def centres():
    return 1.5 * np.random.default_rng(0).standard_normal((N_TYPES, 20))


def draw(centres, sizes, seed):
    types = np.repeat(np.arange(len(centres)), sizes)
    return centres[types] + np.random.default_rng(seed).standard_normal((len(types), centres.shape[1])), types


def transfer(x, y, known, **options):
    matching = match(x, y, mode="wasserstein", **{"labels": known, **options})
    return vote(matching.coupling, known, known.max() + 1).winners, matching


@pytest.mark.parametrize("guided", [True, False])
def test_a_shift_that_fools_neighbours_is_removed(centres, guided):
    (x, types), (y, known) = draw(centres, [150, 30, 60, 90, 20], 1), draw(centres, 100, 2)
    shifted = x + 0.7 * (centres[1] - centres[0])

    labels, matching = transfer(shifted, y, known, labels=known if guided else None)

    assert np.mean(transfer(shifted, y, known, correct=False)[0] == types) < 0.7
    assert np.mean(labels == types) > 0.98
    assert np.linalg.norm(matching.joint[0] - x, axis=1).mean() < 0.25 * np.linalg.norm(shifted[0] - x[0])
    np.testing.assert_allclose(matching.joint[1], y, atol=1e-5)


def test_each_type_may_shift_its_own_way(centres):
    (x, types), (y, known) = draw(centres, 200, 1), draw(centres, 200, 2)
    own = 2 + 0.5 * np.random.default_rng(3).standard_normal(centres.shape)

    corrected = transfer(x + own[types], y, known)[1].joint[0]

    for label in range(N_TYPES):
        left = np.linalg.norm((corrected - x)[types == label].mean(axis=0))
        assert left < 0.5 * np.linalg.norm(own[label] - own.mean(axis=0))


@pytest.mark.parametrize("sizes", [[200, 0, 0, 0, 0], [0, 0, 0, 0, 12], [300, 30, 3, 0, 0]])
def test_another_composition_is_not_taken_for_a_shift(centres, sizes):
    (x, types), (y, known) = draw(centres, sizes, 1), draw(centres, 100, 2)

    labels, matching = transfer(x, y, known)

    np.testing.assert_array_equal(labels, types)
    assert np.linalg.norm((matching.joint[0] - x).mean(axis=0)) < 0.5


def test_the_shift_of_one_group_is_no_evidence(centres):
    (x, _), (y, known) = draw(centres, [200, 0, 0, 0, 0], 1), draw(centres, 100, 2)

    matching = transfer(x + 3, y, known)[1]

    assert matching.notes["correction"] == 0
    np.testing.assert_allclose(matching.joint[0], x + 3, atol=1e-4)


def test_one_lineage_is_evidence_enough(centres):
    centres[3:] *= 12
    (x, types), (y, known) = draw(centres, [150, 150, 150, 0, 0], 1), draw(centres, 100, 2)
    shift = 0.6 * (centres[1] - centres[0])
    # A batch effect also shows in a direction along which the reference's cells do not vary.
    x, y = np.c_[x + shift, np.full(len(x), 6)], np.c_[y, np.zeros(len(y))]

    assert np.mean(transfer(x, y, known, correct=False)[0] == types) < 0.8
    assert np.mean(transfer(x, y, known)[0] == types) > 0.98


def test_anchors_are_evidence_for_a_shift(centres):
    (x, types), (y, known) = draw(centres, [200, 0, 0, 0, 0], 1), draw(centres, 100, 2)
    x += 0.8 * (centres[1] - centres[0])
    anchors = np.where(np.arange(len(x)) < 5, types, -1)

    assert np.mean(transfer(x, y, known)[0] == types) < 0.1
    assert np.mean(transfer(x, y, known, labels=(anchors, known))[0] == types) > 0.95


def test_one_wrong_anchor_misleads_no_other_cell(centres):
    (x, types), (y, known) = draw(centres, 60, 1), draw(centres, 100, 2)
    anchors = np.where(np.arange(len(x)) == 0, 3, -1)

    labels = transfer(x, y, known, labels=(anchors, known))[0]

    np.testing.assert_array_equal(labels, np.where(anchors >= 0, anchors, types))


def test_a_rare_reference_type_wins_its_cells(centres):
    (x, types), (y, known) = draw(centres / 2, 100, 1), draw(centres / 2, [5, 500, 500, 500, 500], 2)

    assert np.mean(transfer(x, y, known, correct=False)[0][types == 0] == 0) < 0.5
    assert np.mean(transfer(x, y, known)[0][types == 0] == 0) > 0.6


@pytest.mark.parametrize("guided", [True, False])
def test_reference_batches_merge_and_keep_their_own_types(centres, guided):
    sizes = [[90, 90, 90, 90, 0], [20, 60, 100, 0, 80], [50, 50, 0, 50, 50]]
    cells, types = zip(*(draw(centres, each, seed) for seed, each in enumerate(sizes)), strict=True)
    clean, known, batches = np.vstack(cells), np.concatenate(types), np.repeat([4, 0, 2], np.sum(sizes, 1))
    effects = np.random.default_rng(5).standard_normal((5, 20)) * (np.arange(5) < 4)[:, None]
    x, truth = draw(centres, 40, 9)

    labels, matching = transfer(
        x, clean + effects[batches], known, batches=batches, labels=known if guided else None
    )

    assert np.mean(labels == truth) > 0.98
    for batch in (0, 2):
        left = (matching.joint[1] - clean)[(batches == batch) & (known < 4)]
        assert np.linalg.norm(left, axis=1).mean() < 0.4 * np.linalg.norm(effects[batch])


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("width", [2, 20])
def test_a_shuffled_copy_finds_itself(centres, guided, width):
    y, known = draw(centres[:, :width], 100, 1)
    order = np.random.default_rng(2).permutation(len(y))

    matching = transfer(y[order], y, known, labels=known if guided else None)[1]

    assert np.mean(matching.mapping == order) > 0.99


def test_labels_do_not_depend_on_order_axes_scale_or_offset(centres):
    (x, _), (y, known) = draw(centres / 3, 80, 1), draw(centres / 3, 80, 2)
    x += 0.5
    rows, columns = (np.random.default_rng(seed).permutation(400) for seed in (3, 4))
    labels = transfer(x, y, known)[0]

    assert np.mean(transfer(x[rows], y[columns], known[columns])[0] == labels[rows]) > 0.99
    turn = np.linalg.qr(np.random.default_rng(5).standard_normal((20, 20)))[0]
    assert np.mean(transfer(x @ turn, y @ turn, known)[0] == labels) > 0.99
    for scale, offset in [(1e-6, 0), (1e6, 0), (1, 1e6)]:
        assert np.mean(transfer(scale * x + offset, scale * y + offset, known)[0] == labels) > 0.99


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("distance", [30, 1e3, 1e6])
def test_far_outliers_change_no_other_label(centres, guided, distance):
    (x, types), (y, known) = draw(centres, 60, 1), draw(centres, 60, 2)
    for side in (x, y):
        side[:5] = distance * np.random.default_rng(len(side)).standard_normal((5, 20))

    labels = transfer(x + 1, y, known, labels=known if guided else None)[0]

    assert np.mean(labels[5:] == types[5:]) > 0.98


@pytest.mark.parametrize("share", [0.5, 0.95])
@pytest.mark.parametrize("width", [3, 20])
def test_unlabelled_reference_cells_leave_no_query_cell_unlabelled(centres, share, width):
    (x, types), (y, known) = draw(4 * centres[:, :width], 60, 1), draw(4 * centres[:, :width], 300, 2)
    known[np.random.default_rng(3).random(len(y)) < share] = -1

    assert np.mean(transfer(x, y, known)[0] == types) > 0.98


def test_wide_coordinates_keep_their_width(centres):
    wide = np.tile(centres, 15) / 2
    (x, types), (y, known) = draw(wide, 40, 1), draw(wide, 40, 2)

    labels, matching = transfer(x + 1, y, known)

    np.testing.assert_array_equal(labels, types)
    assert np.linalg.norm((matching.joint[0] - x).mean(axis=0)) < 0.2 * np.sqrt(300)


@pytest.mark.parametrize("n_labels", [1, 2, 1000])
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize(("n", "m", "width"), [(1, 1, 1), (1, 40, 3), (40, 1, 3), (3, 3, 50), (40, 40, 1)])
def test_degenerate_sides_are_placed(n, m, width, spread, n_labels):
    rng = np.random.default_rng(0)
    x, y = (1 + spread * rng.standard_normal((size, width)) for size in (n, m))

    labels, matching = transfer(x, y, np.arange(m) % n_labels, batches=np.arange(m) % 3)

    assert (labels >= 0).all()
    assert all(np.isfinite(side).all() for side in matching.joint)
