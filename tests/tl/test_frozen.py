"""A frozen reference in the place of a whole one."""

import runpy

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import KDTree

from scmrec import datasets, pl, pp, tl
from scmrec.engine import into_frozen_space


@pytest.fixture
def sides():
    """A query, a reference, and that reference frozen."""
    query, reference = datasets.simulated_rna(300, 400, n_genes=600, n_types=4)
    reference.obsm["X_umap"] = np.eye(4, 2)[reference.obs["cell_type"].cat.codes] + 1
    return query, reference, pp.mrec_reference(reference, labels="cell_type")


def mapped(query, atlas, preparing=None, **options):
    query = query.copy()
    pp.mrec_prepare(query, atlas, **preparing or {})
    tl.mrec_align(query, atlas, labels="cell_type", **options)
    return query


def saved(adata, path):
    adata.write_h5ad(path)
    return anndata.read_h5ad(path)


def nearest_types(query, atlas, entry="X_mrec"):
    """The share of the query's cells whose nearest cell in the frozen space is of their type."""
    near = KDTree(atlas.obsm["X_mrec"]).query(query.obsm[entry])[1]
    return np.mean(atlas.obs["cell_type"].to_numpy()[near] == query.obs["cell_type"].to_numpy())


def test_a_reference_that_fits_whole_gives_the_live_result(sides, tmp_path):
    query, reference, atlas = sides
    frozen, live = mapped(query, saved(atlas, tmp_path / "atlas.h5ad")), mapped(query, reference)
    pd.testing.assert_frame_equal(frozen.obs, live.obs, atol=1e-4)


def test_no_call_changes_it(sides, tmp_path):
    query, _, atlas = sides
    atlas.write_h5ad(tmp_path / "before.h5ad")
    query = mapped(query, atlas, key_added="k")
    tl.mrec_transfer(query, atlas, obsm="X_umap", var_names=atlas.var_names[:2], key="k")
    tl.mrec_search(query, atlas, labels="cell_type", grid={"n_clusters": [4]}, repeats=1)
    tl.mrec_outliers(query, atlas, n_rounds=1)
    tl.mrec_transitions(query, atlas)
    for basis in (None, "phate"):
        plt.close(pl.mrec_matching(query, atlas, basis=basis, key="k", max_cells=50, show=False).figure)
    with pytest.raises(ValueError, match="belongs to a frozen reference"):
        tl.mrec_align(atlas, query)
    atlas.write_h5ad(tmp_path / "after.h5ad")
    assert (tmp_path / "before.h5ad").read_bytes() == (tmp_path / "after.h5ad").read_bytes()
    assert nearest_types(query, atlas, "X_k") > 0.95


def test_queries_with_other_genes_and_effects_land_in_one_space(sides):
    query, _, atlas = sides
    first, second = query[:150], query[150:, ::3].copy()
    second.X = second.X @ sparse.diags(np.random.default_rng(0).integers(1, 5, 200).astype(np.float32))
    queries = [mapped(each, atlas) for each in (first, second)]
    for each in queries:
        tl.mrec_transfer(each, atlas, obsm="X_umap")
    both = anndata.concat(queries)
    near = KDTree(both.obsm["X_mrec"]).query(both.obsm["X_mrec"], 11)[1][:, 1:]
    assert np.mean((near < 150) != (np.arange(300) < 150)[:, None]) > 0.35
    assert nearest_types(both, atlas) > 0.95
    places = np.eye(4, 2)[both.obs["cell_type"].cat.codes] + 1
    assert np.abs(both.obsm["mrec_X_umap"] - places).mean() < 0.05


def test_the_frozen_space_is_reached_by_regression_and_what_that_misses_by_the_matches():
    rng = np.random.default_rng(0)
    y, linear = rng.normal(size=(2000, 3)), rng.normal(size=(3, 2))
    frozen = np.column_stack([y @ linear + 5, np.sign(y[:, 0] * y[:, 1])])
    moves = rng.normal(size=(50, 3))
    coupling = sparse.csr_array(sparse.diags(np.r_[0.0, np.ones(49)]) @ sparse.eye(50, 2000))
    coupling.eliminate_zeros()
    placed = into_frozen_space(coupling, y[:50] + moves, y, frozen)
    np.testing.assert_allclose(placed[1:, :2], frozen[1:50, :2] + moves[1:] @ linear / 1.1, atol=0.05)
    np.testing.assert_allclose(placed[1:, 2], frozen[1:50, 2], atol=0.2)
    assert not placed[0].any()


def test_queries_are_prepared_aligned_and_used_in_any_order(sides, tmp_path):
    query, reference, atlas = sides
    first, second = query[:150].copy(), query[150:].copy()
    pp.mrec_prepare(first, atlas)
    pp.mrec_prepare(second, atlas)
    first = saved(first, tmp_path / "first.h5ad")
    for each in (first, second):
        tl.mrec_align(each, atlas, labels="cell_type")
    first = saved(first, tmp_path / "first.h5ad")[::2].copy()
    before = first.obs.copy()
    for other in (atlas[::-1], reference):
        tl.mrec_transfer(first, other, obs="cell_type")
        assert first.obs["mrec_cell_type"].equals(before["mrec_cell_type"])
    confidence = second.obs["mrec_cell_type_confidence"].copy()
    tl.mrec_transfer(second, atlas, obs="cell_type")
    np.testing.assert_allclose(second.obs["mrec_cell_type_confidence"], confidence, atol=1e-5)


def test_other_cells_than_those_prepared_with_are_refused(sides):
    query, reference, atlas = sides
    live, frozen = mapped(query, reference), mapped(query, atlas)
    for pair in ((live, atlas), (frozen, atlas[::-1]), (frozen, atlas[:300])):
        with pytest.raises(ValueError, match="not prepared together"):
            tl.mrec_align(*pair)
    assert nearest_types(mapped(query, atlas[:300]), atlas) > 0.95
    del atlas.obsm["X_mrec"]
    with pytest.raises(ValueError, match=r"frozen, but its obsm\['X_mrec'\] is gone"):
        pp.mrec_prepare(query, atlas)


def test_it_serves_peaks():
    query, reference, genes = datasets.simulated_atac_rna(300, 400, n_peaks=4000, n_genes=500, n_types=4)
    atlas = pp.mrec_reference(reference, labels="cell_type", max_cells=300)
    query = mapped(query, atlas, {"genes": genes})
    assert (query.obs["mrec_cell_type"] == query.obs["cell_type"]).mean() > 0.9
    assert nearest_types(query, atlas) > 0.9
    assert len(tl.mrec_peak_genes(query, atlas, genes=genes)) > 1000


def test_it_serves_a_registration():
    query, reference = datasets.simulated_slices(400, 400)
    atlas = pp.mrec_reference(reference, labels="region")
    found = [
        tl.mrec_register(query, each, copy=True)[0].obsm["mrec_registered"] for each in (reference, atlas)
    ]
    np.testing.assert_allclose(*found, atol=1)


def test_resting_and_stimulated_blood_mapped_apart_mix(real_pair, data_folder):
    resting, reference, first = real_pair("batches/pbmc_3k_vs_kang")
    stimulated, _, second = real_pair("batches/pbmc_ifnb_13types")
    atlas = pp.mrec_reference(reference, labels="cell_type")
    both = anndata.concat(
        [mapped(each, atlas) for each in (resting, stimulated)], label="run", index_unique="-"
    )
    score = runpy.run_path(str(data_folder.parent / "scores.py"))["integration"]
    assert score(both.obsm["X_mrec"], both.obs["run"], pd.concat([first, second])["cell_type"])[0] >= 0.8


def test_two_of_them_concatenated_are_refused_with_the_cure(sides):
    query, _, atlas = sides
    both = anndata.concat([atlas, pp.mrec_reference(query, labels="cell_type")], uns_merge="same")
    with pytest.raises(ValueError, match="concatenated from frozen references"):
        mapped(query, both)
    del both.uns["mrec_reference"], both.obsm["X_mrec"]
    assert mapped(query, pp.mrec_reference(both, labels="cell_type")).obs["mrec_cell_type"].notna().all()


def test_the_layer_that_was_frozen_serves_transfer_and_peak_links():
    query, reference, genes = datasets.simulated_atac_rna(200, 200, n_peaks=4000, n_genes=500, n_types=4)
    query.layers["counts"], reference.layers["counts"] = query.X, reference.X
    reference.var["label"] = reference.var_names
    reference.var_names = [f"feature{i}" for i in range(500)]
    atlas = pp.mrec_reference(reference, labels="cell_type", layer="counts", gene_symbols="label")
    query = mapped(query, atlas, {"genes": genes, "layer": "counts"})
    assert len(tl.mrec_peak_genes(query, atlas, genes=genes, layer="counts")) > 1000
    frozen, whole = (
        tl.mrec_transfer(query, side, var_names="feature3", layer="counts", copy=True)[0]
        for side in (atlas, reference)
    )
    pd.testing.assert_frame_equal(frozen.obsm["mrec_imputed"], whole.obsm["mrec_imputed"])
    with pytest.raises(KeyError, match="'logged' is not in"):
        tl.mrec_transfer(query, atlas, var_names="feature3", layer="logged")
