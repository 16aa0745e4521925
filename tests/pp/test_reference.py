"""What `mrec_reference` keeps of a reference."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from scmrec import datasets, pp, tl


@pytest.fixture
def pair():
    return datasets.simulated_rna(200, 900, n_genes=400, n_types=4, depth=600)


def accuracy(query, atlas, **options):
    pp.mrec_prepare(query, atlas, **options)
    tl.mrec_align(query, atlas, labels="cell_type")
    return (query.obs["mrec_cell_type"] == query.obs["cell_type"]).mean()


def test_it_keeps_its_cells_values_columns_colours_and_umap_through_a_file(pair, tmp_path):
    reference = pair[1]
    reference.obs = reference.obs.assign(time=np.linspace(0, 1, 900), cluster=np.arange(900) % 3, patient="x")
    reference.uns.update(cell_type_colors=["red", "green", "blue", "black"], notes="private")
    reference.obsm.update(X_umap=np.arange(1800.0).reshape(900, 2), X_pca=np.ones((900, 3)))
    reference.obsm["table"] = reference.obs[["time"]]
    pp.mrec_reference(
        reference, labels=["cell_type", "time", "cluster"], obsm="table", max_cells=300
    ).write_h5ad(tmp_path / "atlas.h5ad")
    atlas = anndata.read_h5ad(tmp_path / "atlas.h5ad")
    source = reference[atlas.obs_names]
    assert atlas.shape == (300, 400)
    assert (atlas.X != source.X).nnz == 0
    pd.testing.assert_frame_equal(
        atlas.obs.drop(columns="mrec_weight").astype(str), source.obs.iloc[:, :3].astype(str)
    )
    assert set(atlas.obsm) == {"X_mrec", "X_umap", "table"}
    np.testing.assert_array_equal(atlas.obsm["X_umap"], source.obsm["X_umap"])
    assert set(atlas.uns) == {"mrec_reference", "cell_type_colors"}
    assert list(atlas.uns["cell_type_colors"]) == reference.uns["cell_type_colors"]
    assert "X_mrec" not in reference.obsm


def test_rare_labels_of_every_column_are_kept_and_weights_restore_the_composition():
    reference = datasets.simulated_rna(1, 30_000, n_genes=60, n_types=3, depth=40)[1]
    types = reference.obs["cell_type"].astype(str).to_numpy()
    types[:7], types[7] = "rare", "single"
    reference.obs = reference.obs.assign(
        cell_type=types, state=np.where(np.arange(30_000) % 3000 == 9, "on", "off")
    )
    atlas = pp.mrec_reference(reference, labels=["cell_type", "state"], max_cells=400)
    assert atlas.n_obs == 400
    assert list(atlas.obs["cell_type"].value_counts()[["rare", "single"]]) == [7, 1]
    assert (atlas.obs["state"] == "on").sum() == 10
    restored = atlas.obs.groupby("cell_type", observed=True)["mrec_weight"].sum()
    np.testing.assert_allclose(restored, reference.obs["cell_type"].value_counts().sort_index(), rtol=1e-5)


def test_unlabelled_and_nearly_empty_cells_give_way(pair):
    reference = pair[1]
    reference.obs.iloc[100:, 0] = np.nan
    counts = reference.X.toarray()
    counts[800:, 5:] = 0
    reference.X = counts
    atlas = pp.mrec_reference(reference, labels="cell_type", max_cells=120)
    assert atlas.obs["cell_type"].notna().mean() > 0.4
    assert not atlas.obs_names.isin(reference.obs_names[800:]).any()


def test_deep_data_lose_the_genes_that_tell_least_before_they_lose_cells():
    query, reference = datasets.simulated_rna(200, 300, n_genes=3000, n_types=6, depth=20_000)
    atlas = pp.mrec_reference(reference, labels="cell_type", max_values=150_000)
    assert atlas.n_obs == 300
    assert 140_000 < np.count_nonzero(atlas.to_df()) <= 150_000 < reference.X.nnz / 3
    means = np.log1p(reference.to_df()).groupby(reference.obs["cell_type"], observed=True).mean()
    assert means.var().nlargest(100).index.isin(atlas.var_names).all()
    assert accuracy(query, atlas) > 0.98


@pytest.mark.parametrize("form", ["backed", "dask", "layer", "raw"])
def test_counts_in_any_form_give_one_reference(pair, form, tmp_path):
    query, reference = pair
    expected, options = pp.mrec_reference(reference, labels="cell_type"), {}
    if form == "backed":
        reference.write_h5ad(tmp_path / "whole.h5ad")
        reference = anndata.read_h5ad(tmp_path / "whole.h5ad", backed="r")
    elif form == "dask":
        reference.X = pytest.importorskip("dask.array").from_array(reference.X.toarray(), (250, -1))
    elif form == "layer":
        reference.layers["umi"], reference.X, options = reference.X, None, {"layer": "umi"}
        query.layers["umi"] = query.X
    else:
        reference.raw = reference.copy()
        reference.X = reference.X.toarray() - 1
    atlas = pp.mrec_reference(reference, labels="cell_type", n_jobs=2, **options)
    pd.testing.assert_frame_equal(atlas.to_df(), expected.to_df())
    assert accuracy(query, atlas, **options) > 0.9


def test_the_column_of_symbols_is_remembered(pair, tmp_path):
    query, reference = pair
    reference.var["odd"], reference.var_names = reference.var_names, [f"probe{i}" for i in range(400)]
    pp.mrec_reference(reference, labels="cell_type", gene_symbols="odd").write_h5ad(tmp_path / "atlas.h5ad")
    assert accuracy(query, anndata.read_h5ad(tmp_path / "atlas.h5ad")) > 0.9


def test_batches_are_integrated_in_the_frozen_space():
    study = anndata.concat(datasets.simulated_rna(300, 300, n_genes=400, batch_effect=1), label="run")
    foreign = []
    for key in (None, "run"):
        atlas = pp.mrec_reference(study, labels="cell_type", batch_key=key)
        near = KDTree(space := atlas.obsm["X_mrec"]).query(space, 11)[1][:, 1:]
        foreign.append(np.mean((near < 300) != (np.arange(600) < 300)[:, None]))
    assert foreign[0] < 0.05 < 0.3 < foreign[1]
    assert atlas.obs["run"].equals(study.obs["run"])


@pytest.mark.parametrize("runs", [np.zeros(900), np.arange(900) < 3, np.arange(900) % 300])
def test_one_batch_a_tiny_one_and_hundreds_are_frozen(pair, runs):
    query, reference = pair
    reference.obs["run"] = runs
    atlas = pp.mrec_reference(reference, labels="cell_type", batch_key="run")
    assert np.isfinite(atlas.obsm["X_mrec"]).all()
    assert accuracy(query, atlas) > 0.9


def test_an_integrated_or_named_space_is_kept_but_not_that_of_a_pair(pair):
    query, reference = pair
    reference.obs["run"], reference.obs["site"] = np.arange(900) % 2, np.arange(900) % 3

    def is_kept(entry="X_mrec", **options):
        atlas = pp.mrec_reference(reference, labels="cell_type", max_cells=100, **options)
        return np.array_equal(atlas.obsm["X_mrec"], reference[atlas.obs_names].obsm[entry])

    pp.mrec_integrate(reference, batch_key="run")
    assert (is_kept(), is_kept(batch_key="run"), is_kept(batch_key="site")) == (True, True, False)
    accuracy(query, reference)
    assert (is_kept(), is_kept("mrec_prepared", use_rep="mrec_prepared")) == (False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "celltype"}, "Did you mean 'cell_type'"),
        ({"labels": []}, "names no column of labels"),
        ({"labels": "time"}, "names no column of labels"),
        ({"labels": "barcode", "max_cells": 100}, "900 labels, and there is room for 100 cells"),
        ({"max_values": 3}, "raise max_cells= and max_values="),
        ({"max_cells": 0}, "max_cells=0 is out of range"),
        ({"batch_key": "gaps"}, "names no batch for 899 cells"),
        ({"batch_key": "barcode"}, "does not name batches"),
        ({"use_rep": "broken"}, "no table of finite numbers"),
        ({"obsm": "X_tsne"}, "not in reference.obsm"),
        ({"layer": "counts"}, "not in reference.layers"),
    ],
)
def test_bad_input_is_refused_by_name(pair, options, message):
    reference = pair[1]
    reference.obs = reference.obs.assign(
        time=np.linspace(0, 1, 900), barcode=reference.obs_names, gaps=["a", *[None] * 899]
    )
    reference.obsm["broken"] = np.full((900, 2), np.inf)
    with pytest.raises((ValueError, KeyError), match=message):
        pp.mrec_reference(reference, **{"labels": "cell_type", **options})


@pytest.mark.parametrize("store", ["raw", "layer"])
def test_a_scaled_panel_is_frozen_by_its_counts(pair, store):
    query, reference = pair[0], pair[1][:, :200].copy()
    counts = reference.X.toarray()
    if store == "raw":
        reference.raw = reference.copy()
    else:
        reference.layers["counts"] = counts
    reference.X = (counts - counts.mean(axis=0)) / (counts.std(axis=0) + 1e-6)
    atlas = pp.mrec_reference(reference, labels="cell_type")
    assert atlas.X.sum() == counts.sum()
    assert accuracy(query, atlas) > 0.9


def test_frozen_again_it_still_stands_for_the_whole_reference(pair):
    reference = pair[1]
    reference.var["label"] = reference.var_names
    first = pp.mrec_reference(reference, labels="cell_type", gene_symbols="label", max_cells=300)
    second = pp.mrec_reference(first, labels="cell_type", max_cells=100)
    restored = second.obs.groupby("cell_type", observed=True)["mrec_weight"].sum()
    np.testing.assert_allclose(restored, reference.obs["cell_type"].value_counts().sort_index(), rtol=1e-5)
    assert second.uns["mrec_reference"]["n_cells"] == 900
    assert second.uns["mrec_reference"]["params"]["gene_symbols"] == ["label"]
