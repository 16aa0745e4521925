"""Prepare, align and plot as a user does, on real pairs and on awkward ones."""

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import sparse

import scmrec

BATCHES = [
    "cellbench_lines",
    "cellbench_rnamix",
    "dendritic_villani",
    "flow_hipc_tcells",
    "myeloid_paul_batches",
    "pancreas_human_mouse",
    "pbmc_3k_vs_kang",
    "pbmc_ifnb_13types",
    "pbmc_kang_donors",
]
MODES = ["wasserstein", "fused", "gromov"]
doubts_allowed = pytest.mark.filterwarnings(
    "ignore::scmrec.AlignmentWarning", "ignore:.*names are not unique"
)


def three_lines(query, reference, **options):
    scmrec.pp.mrec_prepare(query, reference)
    scmrec.tl.mrec_align(query, reference, labels="cell_type", **options)
    scmrec.pl.mrec_matching(query, reference, color="cell_type", show=False)
    plt.close("all")
    return np.asarray(query.obs["mrec_cell_type"], str)


@pytest.fixture(scope="module")
def pair():
    return scmrec.datasets.simulated_rna(500, 600, n_genes=600)


@pytest.fixture(scope="module")
def clean_labels(pair):
    return three_lines(*(side.copy() for side in pair))


@pytest.mark.filterwarnings("ignore:.*zarr", "ignore:Consolidated metadata")
def test_real_batches_are_labelled_and_can_be_saved(real_pair, tmp_path):
    accuracies = []
    for name in BATCHES:
        query, reference, truth = real_pair(f"batches/{name}")
        labels, types = three_lines(query, reference), np.asarray(truth["cell_type"], str)
        accuracies.append(
            (labels == types)[np.isin(types, np.asarray(reference.obs["cell_type"], str))].mean()
        )
        for adata in (query, reference):
            adata.write_h5ad(tmp_path / "saved.h5ad")
    query.write_zarr(tmp_path / "query.zarr")
    reference.write_zarr(tmp_path / "reference.zarr")
    assert np.mean(accuracies) > 0.925


@pytest.mark.parametrize("name", ["myeloid_paul_batches", "pbmc_3k_vs_kang"])
def test_the_order_of_real_cells_hardly_matters(real_pair, name):
    query, reference, _ = real_pair(f"batches/{name}")
    backwards = three_lines(query[::-1].copy(), reference[::-1].copy())
    assert (three_lines(query, reference) == backwards[::-1]).mean() >= 0.97


@doubts_allowed
def test_cell_names_that_repeat_change_no_label(pair, clean_labels, tmp_path):
    query, reference = (side.copy() for side in pair)
    query.obs_names, reference.obs_names = ([f"c{i % 9}" for i in range(len(s))] for s in pair)
    np.testing.assert_array_equal(three_lines(query, reference, probabilities=True), clean_labels)
    scmrec.tl.mrec_transfer(query, reference, var_names=reference.var_names[:3])
    query.write_h5ad(tmp_path / "query.h5ad")


def test_backed_objects_give_the_same_labels_and_keep_their_files(pair, clean_labels, tmp_path):
    paths = [tmp_path / "query.h5ad", tmp_path / "reference.h5ad"]
    for side, path in zip(pair, paths, strict=True):
        side.write_h5ad(path)
    before = [path.read_bytes() for path in paths]
    query, reference = (anndata.read_h5ad(path, backed="r") for path in paths)
    np.testing.assert_array_equal(three_lines(query, reference), clean_labels)
    scmrec.tl.mrec_transfer(query, reference, var_names=reference.var_names[[5, 2]])
    counts = pair[1].X.toarray()
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    expected = query.obsm["mrec_coupling"] @ logs[:, [5, 2]] * query.n_obs
    np.testing.assert_allclose(query.obsm["mrec_imputed"], expected, atol=1e-4)
    assert [path.read_bytes() for path in paths] == before


@doubts_allowed
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("rows", "columns"),
    [([0], slice(None)), ([0, 1, 2], slice(None)), (slice(None), [0]), ([0], [0]), ([0] * 50, [1] * 60)],
    ids=["one cell", "three cells", "one reference cell", "one each", "identical"],
)
def test_tiny_and_identical_inputs_give_a_coupling(pair, rows, columns, mode):
    query, reference = pair[0][rows].copy(), pair[1][columns].copy()
    labels = three_lines(query, reference, mode=mode)
    assert set(labels) <= set(reference.obs["cell_type"])
    np.testing.assert_allclose(query.obsm["mrec_coupling"].sum(axis=1), 1 / query.n_obs)
    assert query.obs["mrec_cell_type_confidence"].between(0, 1).all()
    assert np.isfinite(query.obs["mrec_novelty"]).all()


@doubts_allowed
def test_duplicates_and_outliers_leave_the_other_cells_alone(pair, clean_labels):
    query = pair[0][np.r_[np.arange(500), np.zeros(125, int), np.arange(5)]].copy()
    query.X = sparse.vstack([query.X[:-5], 5000 * sparse.eye(5, 600, dtype=query.X.dtype)], "csr")
    assert (three_lines(query, pair[1].copy())[:500] == clean_labels).mean() >= 0.97


@doubts_allowed
@pytest.mark.parametrize("mode", MODES)
def test_empty_cells_stay_unassigned_and_cast_no_vote(pair, mode):
    query, reference = (side.copy() for side in pair)
    for side in (query, reference):
        side.X = sparse.diags((np.arange(side.n_obs) >= 10).astype(np.float32)) @ side.X
    three_lines(query, reference, mode=mode)
    coupling, empty = query.obsm["mrec_coupling"], query.obs[:10]
    assert coupling[:10].nnz == coupling[:, :10].nnz == 0
    np.testing.assert_allclose(coupling[10:].sum(axis=1), 1 / 490)
    assert empty[["mrec_cell_type", "mrec_match"]].isna().all(axis=None)
    assert not empty["mrec_cell_type_confidence"].any()
    assert np.isfinite(query.obsm["X_mrec"]).all()


def test_one_label_is_given_to_all(pair):
    query, reference = (side.copy() for side in pair)
    reference.obs["cell_type"] = "cell"
    assert set(three_lines(query, reference)) == {"cell"}


def test_sides_without_a_shared_feature_are_refused(pair):
    query, reference = (side.copy() for side in pair)
    query.var_names = [f"ENSG{i:011}" for i in range(600)]
    with pytest.raises(ValueError, match='mode="gromov"'):
        three_lines(query, reference)
