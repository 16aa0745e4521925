"""A type that is too rare for the samples on which everything is fitted."""

import numpy as np
from anndata import AnnData

from scmrec import match, tl

RARE = 3


def side(n_cells, n_rare, spread, seed):
    rng = np.random.default_rng(seed)
    types = np.r_[np.full(n_rare, RARE), rng.integers(RARE, size=n_cells - n_rare)]
    cells = AnnData((spread * np.eye(30)[types] + rng.standard_normal((n_cells, 30))).astype(np.float32))
    cells.obs["type"] = types
    return cells


def label(query, reference):
    tl.mrec_align(query, reference, labels="type", use_rep="X", mode="wasserstein")
    return query.obs["mrec_type"].to_numpy() == RARE, query.obs["type"].to_numpy() == RARE


def test_a_type_that_is_rare_in_the_reference_is_familiar_and_certain():
    query = side(2000, 20, 8, 1)

    called, is_rare = label(query, side(100_000, 40, 8, 2))

    np.testing.assert_array_equal(called, is_rare)
    assert query.obs["mrec_type_confidence"][is_rare].mean() > 0.8


def test_a_type_that_is_rare_only_in_the_query_gains_few_stray_cells():
    called, is_rare = label(side(100_000, 30, 5, 1), side(2000, 800, 5, 2))

    assert called[is_rare].mean() > 0.8
    assert is_rare[called].mean() > 0.8


def test_a_type_that_is_rare_on_both_sides_gains_few_stray_cells():
    called, is_rare = label(side(100_000, 30, 4, 1), side(200_000, 60, 4, 2))

    assert called[is_rare].mean() > 0.5
    assert is_rare[called].mean() > 0.9


def test_the_descent_does_not_cut_up_a_rare_type():
    rng = np.random.default_rng(0)
    centres, types = 1.2 * rng.normal(size=(12, 30)), np.r_[np.zeros(20, int), rng.integers(1, 12, 30_000)]
    x, y = centres[types] + rng.normal(size=(2, len(types), 30))

    mapping = match(x, y, mode="wasserstein", labels=types, correct=False, leaf_size=64).mapping

    assert (types[mapping[:20]] == 0).mean() > 0.8
