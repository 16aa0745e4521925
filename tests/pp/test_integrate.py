import runpy

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import scmrec
from scmrec import datasets, pp, tl


def study(sizes, *, common=1.0, local=0.0, spread=3.0, seed=0):
    """Gaussian types, with `sizes[b][t]` cells, and shifts for each batch and each type in it."""
    rng, sizes = np.random.default_rng(seed), np.array(sizes)
    batch, kind = np.divmod(rng.permutation(np.repeat(np.arange(sizes.size), sizes.ravel())), sizes.shape[1])
    means = spread * rng.normal(size=(sizes.shape[1], 20)) + common * rng.normal(size=(len(sizes), 1, 20))
    x = (means + local * rng.normal(size=means.shape))[batch, kind] + rng.normal(size=(len(kind), 20))
    obs = pd.DataFrame({"batch": batch, "cell_type": kind}, np.arange(len(x)).astype(str)).astype("category")
    return anndata.AnnData(obs=obs, obsm={"own": x})


def joint(cells, **options):
    options = {"use_rep": "own"} | options if "own" in cells.obsm else options
    return pp.mrec_integrate(cells, batch_key="batch", copy=True, **options).obsm["X_mrec"]


def alike(x, column):
    """The share of each cell's 15 neighbours that have its value."""
    codes = pd.factorize(column)[0]
    return (codes[KDTree(x).query(x, 16)[1][:, 1:]] == codes[:, None]).mean(axis=1)


def mixing(x, cells):
    """Neighbours from other batches, over those of perfect mixing."""
    return (1 - alike(x, cells.obs["batch"]).mean()) / (1 - 1 / cells.obs["batch"].nunique())


def purity(x, cells):
    return alike(x, cells.obs["cell_type"]).mean()


@pytest.fixture
def counts():
    pair = datasets.simulated_rna(300, 300, n_genes=500, n_types=4, batch_effect=0.8)
    return anndata.concat(pair, label="batch", index_unique="-")


@pytest.mark.parametrize(
    ("common", "local"), [(4, 0), (1, 0.5)], ids=["one large shift", "one for each type"]
)
def test_batches_mix_and_types_do_not(common, local):
    cells = study([[150] * 5] * 3, common=common, local=local)
    assert mixing(cells.obsm["own"], cells) < 0.2
    assert mixing(x := joint(cells), cells) > 0.9
    assert purity(x, cells) > 0.99


def test_types_that_only_some_batches_have_stay_apart():
    cells = study(
        [[150, 150, 150, 150, 0, 0], [150, 150, 150, 0, 150, 0], [150, 150, 150, 0, 150, 60]], spread=1.5
    )
    x, kind = joint(cells), cells.obs["cell_type"].to_numpy()
    assert min(alike(x, kind)[kind == each].mean() for each in range(6)) > 0.95
    assert mixing(x[kind == 4], cells[kind == 4]) > 0.85


def test_batches_with_no_type_in_common_stay_apart():
    cells = study([[200, 200, 0, 0], [0, 0, 200, 200]], common=0.3)
    assert purity(joint(cells), cells) > 0.99


def test_directions_of_noise_are_turned_down():
    cells = study([[400] * 4] * 2, spread=0.6, common=0.2)
    noise = 2 * np.random.default_rng(1).normal(size=(cells.n_obs, 60))
    cells.obsm["own"] = np.c_[cells.obsm["own"] * 2, noise]
    assert purity(joint(cells), cells) > 0.69  # 0.74 with the LDA, 0.63 without.


def test_a_few_labels_join_what_lies_far_apart():
    cells = study([[200] * 4] * 2, local=2.5)
    cells.obs["known"] = cells.obs["cell_type"].where(np.arange(cells.n_obs) % 5 == 0)
    assert mixing(joint(cells), cells) < 0.5
    assert mixing(x := joint(cells, labels="known"), cells) > 0.85
    assert purity(x, cells) > 0.99


def test_labels_keep_close_types_apart():
    cells = study([[200, 200, 200, 200, 0], [200, 200, 200, 0, 200]])
    x, kind = cells.obsm["own"], cells.obs["cell_type"].to_numpy()
    batch = cells.obs["batch"].to_numpy()
    effect = x[(kind < 3) & (batch == 1)].mean(axis=0) - x[(kind < 3) & (batch == 0)].mean(axis=0)
    x[kind == 4] += x[kind == 3].mean(axis=0) + effect - x[kind == 4].mean(axis=0) + 3.5 * np.eye(20)[0]
    without, labelled = (
        alike(joint(cells, labels=name), kind)[kind > 2].mean() for name in (None, "cell_type")
    )
    assert labelled > max(without + 0.1, 0.8)


def test_cells_beyond_the_sample_are_corrected_and_threads_change_nothing():
    cells = study([[6000] * 3] * 2, local=0.3)
    np.testing.assert_array_equal(x := joint(cells, n_jobs=1), joint(cells, n_jobs=3))
    assert mixing(x[-2000:], cells[-2000:]) > 0.9


def test_five_hundred_batches():
    cells = study([[5] * 4] * 500)
    x = joint(cells)
    assert alike(x, cells.obs["batch"]).mean() < 0.1 * alike(cells.obsm["own"], cells.obs["batch"]).mean()
    assert purity(x, cells) > 0.99


def test_a_batch_of_three_cells_is_named_and_placed():
    cells = study([[100] * 3, [100] * 3, [1] * 3])
    with pytest.warns(scmrec.AlignmentWarning, match="fewer than 10 cells.*: 2"):
        assert purity(joint(cells), cells) == 1


@pytest.mark.parametrize("form", ["backed", "dask", "layer"])
def test_counts_in_any_form_give_one_result(counts, form, tmp_path):
    expected, options = joint(counts), {}
    assert mixing(expected, counts) > 0.85
    assert purity(expected, counts) > 0.9
    if form == "backed":
        counts.write_h5ad(tmp_path / "cells.h5ad")
        counts = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    elif form == "dask":
        counts.X = pytest.importorskip("dask.array").from_array(counts.X.toarray(), chunks=(200, -1))
    else:
        counts.layers["umis"], counts.X, options = counts.X, 0 * counts.X, {"layer": "umis"}
    pp.mrec_integrate(counts, batch_key="batch", **options)
    np.testing.assert_allclose(counts.obsm["X_mrec"], expected, atol=1e-3)


def test_peaks():
    pair = datasets.simulated_atac(300, 300, n_peaks=3000, n_types=3, batch_effect=0.8)
    cells = anndata.concat(pair, label="batch", index_unique="-")
    assert mixing(x := joint(cells), cells) > 0.8
    assert purity(x, cells) > 0.9


def test_empty_cells_get_nan(counts):
    counts.X = counts.X.toarray() * (np.arange(600) > 1)[:, None]
    counts.obsm["first"] = x = joint(counts)
    for each in (x, joint(counts, use_rep="first")):
        np.testing.assert_array_equal(np.isnan(each).any(axis=1), np.arange(600) < 2)


def test_the_object_is_saved_and_still_serves_as_a_reference(counts, tmp_path):
    query, reference = counts[::3].copy(), counts[np.arange(600) % 3 > 0].copy()
    pp.mrec_integrate(reference, batch_key="batch")
    reference.write_h5ad(tmp_path / "cells.h5ad")
    reference = anndata.read_h5ad(tmp_path / "cells.h5ad")
    assert reference.uns["mrec_joint"]["params"]["batch_key"] == "batch"
    pp.mrec_prepare(query, reference)
    tl.mrec_align(query, reference, labels="cell_type", batch_key="batch")
    assert (query.obs["mrec_cell_type"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_key": "bach"}, "Did you mean 'batch'"),
        ({"batch_key": "same"}, "has one batch"),
        ({"batch_key": "gaps"}, "names no batch for 1 cells"),
        ({"batch_key": "barcode"}, "does not name batches"),
        ({"labels": "nothing"}, "missing for every cell"),
        ({"use_rep": "broken"}, "use_rep='broken' holds NaN"),
        ({"use_rep": None}, "has no features"),
        ({"layer": "counts"}, "would be ignored"),
        ({"key_added": "mine"}, "will not be overwritten"),
    ],
)
def test_bad_input_is_refused_by_name_and_changes_nothing(options, message):
    cells = study([[20, 20]] * 2)
    gaps = cells.obs["batch"].where(np.arange(80) > 0)
    cells.obs = cells.obs.assign(same="a", gaps=gaps, barcode=cells.obs_names, nothing=np.nan)
    cells.obsm["X_mine"], cells.obsm["broken"] = np.ones((80, 2)), np.where(np.eye(80, 20), np.nan, 1)
    with pytest.raises((ValueError, KeyError), match=message):
        pp.mrec_integrate(cells, **{"batch_key": "batch", "use_rep": "own"} | options)
    assert (set(cells.obsm), dict(cells.uns)) == ({"own", "X_mine", "broken"}, {})


def test_real_studies_are_mixed_and_pure_beyond_harmony(data_folder):
    harmony = {
        "pancreas_panc8_small": (0.872, 0.795),
        "pbmc_protein_cite_asap": (0.761, 0.924),
        "worm_embryo_batches": (0.970, 0.838),
        "cell_lines_harmony": (0.859, 0.999),
        "pbmc_covid_runs": (0.978, 0.523),
    }
    score, gains = runpy.run_path(str(data_folder.parent / "scores.py"))["integration"], []
    for name, theirs in harmony.items():
        cells = anndata.read_h5ad(data_folder / "studies" / name / "data.h5ad")
        x = joint(anndata.AnnData(cells.X, cells.obs[["batch"]], cells.var))
        gains.append(np.subtract(score(x, cells.obs["batch"], cells.obs["cell_type"]), theirs))
    assert (np.mean(gains, axis=0) >= 0.02).all()
    assert (np.min(gains, axis=0) >= [-0.04, -0.01]).all()
