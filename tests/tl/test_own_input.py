"""Options and coordinates in the forms that people have them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import scmrec
from scmrec.pp import mrec_prepare
from scmrec.tl import mrec_align, mrec_transfer

pytestmark = pytest.mark.filterwarnings("ignore::scmrec.AlignmentWarning")


@pytest.fixture
def pair():
    query, reference = scmrec.datasets.simulated_rna(80, 80, n_genes=320, n_types=3)
    mrec_prepare(query, reference, n_comps=6)
    for side in (query, reference):
        side.obsm["D"] = cdist(side.obsm["mrec_prepared"], side.obsm["mrec_prepared"])
    return query, reference


@pytest.mark.parametrize("mode", ["wasserstein", "fused", "gromov"])
@pytest.mark.parametrize("use_rep", ["X", "dense", "mrec_prepared"])
def test_empty_cells_of_own_coordinates_stay_unassigned(pair, use_rep, mode):
    for side in pair:
        side.X = sparse.csr_matrix(side.X.multiply(np.arange(80)[:, None] >= 2))
        side.obsm["dense"] = side.X.toarray()
    if use_rep == "mrec_prepared":
        mrec_prepare(*pair)
    mrec_align(*pair, labels="cell_type", use_rep=use_rep, mode=mode)
    np.testing.assert_array_equal(pair[0].obs["mrec_cell_type"].isna(), np.arange(80) < 2)
    assert pair[0].obsm["mrec_coupling"][:, :2].nnz == 0


def test_the_origin_of_a_map_is_a_place(pair):
    for side in pair:
        side.obsm["spatial"] = np.c_[np.arange(80), np.arange(80) % 7]
    mrec_align(*pair, use_rep="spatial", mode="wasserstein")
    assert pair[0].obs["mrec_match"].notna().all()


def test_columns_of_a_table_are_compared_by_name(pair):
    for side, step in zip(pair, (-1, 1), strict=True):
        table = pd.DataFrame(side.obsm["mrec_prepared"], side.obs_names, list("abcdef"))
        side.obsm["table"] = table.iloc[:, ::step]
    mrec_align(*pair, use_rep="table", mode="wasserstein", key_added="k")
    mrec_align(*pair, use_rep="mrec_prepared", mode="wasserstein")
    assert list(pair[0].obs["k_match"]) == list(pair[0].obs["mrec_match"])


@pytest.mark.parametrize(
    ("spoil", "mode", "message"),
    [
        (lambda d: np.exp(-d), "gromov", "not 0 on its diagonal"),
        (lambda d: sparse.csr_matrix(d * (d < np.quantile(d, 0.1))), "gromov", "neighbour graph"),
        (np.copy, "fused", "lie within one side"),
    ],
)
def test_what_is_no_matrix_of_distances_is_refused(pair, spoil, mode, message):
    query, reference = pair
    query.obsm["D"] = spoil(query.obsm["D"])
    del query.obsm["mrec_prepared"]
    with pytest.raises(ValueError, match=message):
        mrec_align(query, reference, use_rep="D", metric="precomputed", mode=mode)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"key_added": ""}, ValueError, "prefix"),
        ({"key_added": None}, ValueError, "prefix"),
        ({"key_added": "mrec_prepared"}, ValueError, "keeps for itself"),
        ({"rng": -1}, ValueError, "no seed"),
        ({"weights": [np.ones(80), None]}, TypeError, "not a list"),
        ({"use_rep": np.ones((80, 2)), "mode": "gromov"}, TypeError, "no key of query.obsm"),
        ({"anchors": pd.Series(["a"] * 80), "labels": "cell_type"}, TypeError, "no key of query.obs"),
    ],
)
def test_options_of_the_wrong_kind_are_named(pair, options, error, message):
    with pytest.raises(error, match=message):
        mrec_align(*pair, **options)
    assert list(pair[0].uns) == ["mrec_prepared"]


def test_match_names_the_function_for_anndata(pair):
    with pytest.raises(TypeError, match="mrec_align"):
        scmrec.match(*pair, mode="gromov")


@pytest.mark.parametrize("rng", [2**100, np.random.RandomState(0)])
def test_any_seed_works_and_is_saved(pair, rng, tmp_path):
    mrec_prepare(*pair, rng=rng)
    mrec_align(*pair, rng=rng)
    pair[0].write_h5ad(tmp_path / "query.h5ad")


@pytest.mark.parametrize("colors", [{"type 3": "c", "type 1": "r", "type 2": "g"}, ["r", "g", "c", "k"]])
def test_colours_by_label_or_in_excess_are_carried(pair, colors):
    pair[1].uns["cell_type_colors"] = colors
    mrec_align(*pair, labels="cell_type")
    assert pair[0].uns["mrec_cell_type_colors"] == ["r", "g", "c"]


def test_default_names_do_not_vouch_for_another_reference(pair):
    query, reference = pair
    other = scmrec.datasets.simulated_rna(1, 100, n_genes=320, rng=1)[1]
    for side in (reference, other):
        side.obs_names = list(map(str, range(side.n_obs)))
    mrec_align(query, reference)
    with pytest.raises(ValueError, match="mere positions"):
        mrec_transfer(query, other, obs="cell_type")
