from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

from scmrec.datasets import simulated_rna
from scmrec.pp import mrec_prepare
from scmrec.tl import mrec_align, mrec_transfer

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def aligned():
    query, reference = simulated_rna(40, 400, n_genes=300)
    reference.obs["number"] = np.linspace(0, 1, 400)
    mrec_prepare(query, reference)
    mrec_align(query, reference, labels="cell_type", probabilities=True)
    mrec_transfer(query, reference, obs="number", var_names=reference.var_names[:2])
    return query, reference


def assert_transfers_alike(query, reference):
    before = query.obs[["mrec_cell_type", "mrec_number"]].astype({"mrec_cell_type": str})
    mrec_transfer(query, reference, obs=["cell_type", "number"])
    pd.testing.assert_frame_equal(query.obs[before.columns].astype({"mrec_cell_type": str}), before)


@pytest.mark.filterwarnings("ignore:.*zarr", "ignore:Consolidated metadata")
@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_a_saved_result_can_be_used_and_replaced(aligned, form, tmp_path):
    for name, adata in zip("qr", aligned, strict=True):
        getattr(adata, f"write_{form}")(tmp_path / f"{name}.{form}")
    query, reference = (getattr(anndata, f"read_{form}")(tmp_path / f"{name}.{form}") for name in "qr")
    assert_transfers_alike(query, reference)
    mrec_align(query, reference)
    assert "mrec_number" not in query.obs
    getattr(query, f"write_{form}")(tmp_path / f"again.{form}")


@pytest.mark.parametrize("folder", ["format-1", "format-1-counts", "format-1-frozen", "format-1-linked"])
def test_results_of_every_released_format_still_open(folder):
    query, reference = (anndata.read_h5ad(FIXTURES / folder / f"{s}.h5ad") for s in ("query", "reference"))
    assert_transfers_alike(query, reference[::-1])
    mrec_align(query, reference, labels="cell_type")
    assert (query.obs["mrec_cell_type"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.9


def test_a_released_frozen_reference_maps_a_query_to_where_it_did():
    query, atlas = (
        anndata.read_h5ad(FIXTURES / "format-1-frozen" / f"{s}.h5ad") for s in ("query", "reference")
    )
    then = query.obsm["X_mrec"]
    mrec_prepare(query, atlas, n_comps=8)
    mrec_align(query, atlas, labels="cell_type")
    assert np.linalg.norm(query.obsm["X_mrec"] - then) < 0.4 * np.linalg.norm(then - then.mean(axis=0))
    atlas.uns["mrec_reference"]["format"] += 1
    with pytest.raises(ValueError, match="Upgrade scmrec"):
        mrec_prepare(query, atlas)


def test_a_later_format_is_refused(aligned):
    aligned[0].uns["mrec"]["format"] += 1
    with pytest.raises(ValueError, match="Upgrade scmrec"):
        mrec_transfer(*aligned, obs="number")


def test_a_subset_of_the_query_keeps_working(aligned):
    query, reference = aligned
    assert_transfers_alike(query[::-3].copy(), reference)


@pytest.mark.parametrize("keeps_joint", [True, False])
def test_a_reordered_or_trimmed_reference_is_followed(aligned, keeps_joint):
    query, reference = aligned
    if not keeps_joint:
        del reference.obsm["X_mrec"]
    used = np.unique(query.obsm["mrec_coupling"].indices)
    assert len(used) < reference.n_obs
    assert_transfers_alike(query, reference[np.random.default_rng(0).permutation(used)])
    with pytest.raises(ValueError, match=r"1 of the \d+ reference cells"):
        mrec_transfer(query, reference[used[1:]], obs="number")


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_repeated_names_are_followed_only_while_that_is_exact(aligned):
    query, reference = aligned
    reference.obs_names = [f"cell{i % 7}" for i in range(400)]
    mrec_align(query, reference, labels="cell_type")
    mrec_transfer(query, reference, obs="number")
    shuffled = reference[np.random.default_rng(0).permutation(400)].copy()
    assert_transfers_alike(query, shuffled)
    del shuffled.obsm["X_mrec"]
    with pytest.raises(ValueError, match="names repeat"):
        mrec_transfer(query, shuffled, obs="number")


def test_a_reference_that_was_reordered_and_renumbered_is_refused(aligned):
    query, reference = aligned
    reversed_ = reference[::-1].copy()
    reversed_.obs_names = reference.obs_names
    with pytest.raises(ValueError, match="not in this reference"):
        mrec_transfer(query, reversed_, obs="number")


def test_one_reference_serves_many_queries(aligned):
    first, reference = aligned
    second = first[:20].copy()
    mrec_prepare(second, reference)
    mrec_align(second, reference, labels="cell_type")
    with pytest.raises(ValueError, match="not prepared together"):
        mrec_align(first, reference)
    assert_transfers_alike(first, reference)


def test_a_missing_alignment_names_the_cure(aligned):
    query, reference = aligned
    with pytest.raises(KeyError, match="Did you mean 'mrec'"):
        mrec_transfer(query, reference, obs="number", key="mrek")
    with pytest.raises(KeyError, match="mrec_align"):
        mrec_transfer(reference, query, obs="cell_type")


def test_another_reference_with_the_same_cell_names_is_refused(aligned):
    query, reference = aligned
    fresh = anndata.AnnData(reference.X.toarray(), reference.obs.copy(), reference.var.copy())
    scaled = fresh[::-1, 40:].copy()
    scaled.X = np.log1p(1e4 * scaled.X / scaled.X.sum(axis=1, keepdims=True))
    scaled.X -= scaled.X.mean(axis=0)
    for same in (fresh, scaled):
        assert_transfers_alike(query, same)

    other = simulated_rna(40, 400, n_genes=300, rng=1)[1]
    assert other.obs_names.equals(reference.obs_names)
    with pytest.raises(ValueError, match="other values in X"):
        mrec_transfer(query, other, obs="cell_type")
