"""The model of the genes, on simulated counts with the kinds of damage that real samples have."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scmrec
from scmrec.models.batch import _factors, _genes, _profiles

N_TYPES = 6


def tissue(n_genes=400, seed=0, contrast=1.5):
    """Rates of pairs of related types."""
    rng = np.random.default_rng(seed)

    def few(n):
        return contrast * rng.standard_normal((n, n_genes)) * (rng.random((n, n_genes)) < 0.15)

    return np.exp(rng.normal(0, 1, n_genes) + few(N_TYPES // 2).repeat(2, axis=0) + 0.7 * few(N_TYPES))


def cells(rates, sizes, depth=600, seed=1):
    rng = np.random.default_rng(seed)
    types = np.repeat(np.arange(len(rates)), sizes)
    means = rates[types] / rates[types].sum(axis=1, keepdims=True) * rng.lognormal(0, 0.3, (len(types), 1))
    obs = pd.DataFrame({"type": types.astype(str)}, [f"cell{seed}-{i}" for i in range(len(types))])
    var = pd.DataFrame(index=[f"Gene{i}" for i in range(rates.shape[1])])
    return anndata.AnnData(sparse.csr_matrix(rng.poisson(depth * means).astype(np.float32)), obs, var)


def align(query, reference, modality="auto", **options):
    """Whether each label is right, and its confidence."""
    scmrec.pp.mrec_prepare(query, reference, modality=modality)
    scmrec.tl.mrec_align(query, reference, labels="type", **options)
    right = query.obs["mrec_type"].astype(str).to_numpy() == query.obs["type"].to_numpy()
    return right, query.obs["mrec_type_confidence"].to_numpy()


def factors(n_genes, spread, seed=3):
    return np.random.default_rng(seed).lognormal(0, spread, n_genes)


def fitted(query, reference):
    """The profiles that the gene model alone fits, with the query's true types as its geometry."""
    types, known = (side.obs["type"].to_numpy(int) for side in (query, reference))
    profiles = _profiles.fit_profiles(sparse.csr_array(reference.X), known, np.arange(N_TYPES))
    places = 9 * np.eye(20)[types] + np.random.default_rng(0).standard_normal((len(types), 20))
    prior, rng = np.full(N_TYPES, 1 / N_TYPES), np.random.default_rng(0)
    fit = _genes.fit_genes(sparse.csr_array(query.X), places.astype(np.float32), None, profiles, prior, rng)
    masses = np.bincount(fit.clusters) / len(types)
    return _factors.calibrate(fit.sums, masses, fit.responsibilities, profiles.rates)


@pytest.mark.parametrize("side", [0, 1])
def test_genes_filled_with_zeros_count_as_absent(side):
    rates, kept = tissue(), np.arange(400) % 3 == 0
    sides = [cells(rates, 60), cells(rates, 60, seed=2)]
    without = [each[:, kept].copy() for each in sides]
    sides[side].X = sides[side].X @ sparse.diags(kept.astype(np.float32))

    assert align(*sides)[0].mean() >= align(*without)[0].mean() - 0.01
    assert sides[0].uns["mrec_prepared"]["unmeasured_features"] > 250


def test_the_profiles_are_fitted_as_the_query_measures_them():
    rates = tissue()
    seen = rates * factors(400, 1.0)

    fit = fitted(cells(seen, 200), cells(rates, 200, seed=2))

    true, raw = (each / each.sum(axis=1, keepdims=True) for each in (seen, rates))
    assert np.abs(fit - true).sum() < 0.3 * np.abs(raw - true).sum()


def test_a_panel_s_background_is_an_offset():
    rates = tissue(40, contrast=3)
    rates /= rates.sum(axis=1, keepdims=True)
    seen = (rates + rates.mean(axis=0)) / 2

    fit = fitted(cells(seen, 200), cells(rates, 200, seed=2))

    assert np.abs(fit - seen).sum() < 0.7 * np.abs(rates - seen).sum()


def test_what_differs_within_groups_is_projected_out():
    rng = np.random.default_rng(0)
    effect, groups = rng.standard_normal(50), np.eye(3).repeat(4, axis=0)
    residuals = groups @ rng.normal(0, 5, (3, 50)) + np.tile([1, -1], 6)[:, None] * effect

    axes = _factors._unwanted(residuals, groups, np.full(12, 1 / 12))

    assert abs(np.corrcoef(axes[:, 0], effect)[0, 1]) > 0.999


@pytest.mark.parametrize("sizes", [[80] * 6, [200, 0, 0, 0, 0, 0], [100, 100, 0, 0, 0, 0], [5] * 6])
def test_another_chemistry_is_labelled_whatever_the_composition(sizes):
    rates = tissue()

    right, confidence = align(cells(rates * factors(400, 1.0), sizes), cells(rates, 80, seed=2))

    assert right.mean() > 0.97
    assert confidence.mean() > 0.8


def test_shallow_cells_gain_from_their_own_counts():
    rates = tissue(3000, contrast=1.2)
    query, reference = cells(rates, 60, depth=30), cells(rates, 600, depth=30, seed=2)
    right = align(query, reference)[0]

    shares = rates / rates.sum(axis=1, keepdims=True)
    oracle = (query.X @ np.log(shares).T).argmax(axis=1) == query.obs["type"].astype(int)
    assert right.mean() > oracle.mean() - 0.125


@pytest.mark.parametrize("form", ["pseudobulk", "denoised"])
def test_a_reference_without_noise_serves(form):
    rates = tissue()
    reference = cells(rates, 5, depth=1e5, seed=2)
    if form == "denoised":
        shares = reference.X.toarray() / reference.X.sum(axis=1).A
        reference.X = 0.7 * shares + 0.3 * shares.mean(axis=0)
    query = cells(rates * factors(400, 0.5), 60, depth=200)

    right, confidence = align(query, reference)

    assert right.mean() > 0.95
    assert confidence.mean() > 0.75


def test_both_sides_are_brought_to_the_shallower_depth():
    rates = tissue()
    gaps = []
    for depth in (1e3, 1e5):
        query, reference = cells(rates, 20, depth=100), cells(rates, 60, depth=depth, seed=2)
        scmrec.pp.mrec_prepare(query, reference)
        x, y = (side.obsm["mrec_prepared"] for side in (query, reference))
        gaps.append(np.linalg.norm(x.mean(axis=0) - y.mean(axis=0)) / np.linalg.norm(y.std(axis=0)))
    assert max(gaps) < 1


def test_merged_samples_are_mixed_and_trusted():
    rates = tissue()
    query = anndata.concat([cells(rates * factors(400, 0.6, seed), 60, seed=seed) for seed in (4, 5)])

    right, confidence = align(query, cells(rates, 80, seed=2))

    assert right.mean() > 0.97
    assert min(confidence[:360].mean(), confidence[360:].mean()) > 0.85
    before, after = (np.asarray(query.obsm[name]) for name in ("mrec_prepared", "X_mrec"))
    apart = [np.linalg.norm(x[:360].mean(axis=0) - x[360:].mean(axis=0)) for x in (before, after)]
    assert apart[1] < 0.3 * apart[0]


@pytest.mark.parametrize("n_empty", [1500, 30_000])
def test_nearly_empty_barcodes_change_no_label_and_get_no_confidence(n_empty):
    rates = tissue()
    query, reference = cells(rates, 60), cells(rates, 60, seed=2)
    both = anndata.concat([query, cells(rates.mean(axis=0, keepdims=True), n_empty, depth=5, seed=7)])

    right, confidence = align(both, reference)

    assert right[:360].mean() >= align(query, reference)[0].mean() - 0.01
    assert confidence[:360].mean() > 0.85
    assert confidence[360:].mean() < 0.05
    assert confidence[360:].max() < 0.5
    assert both.obsm["mrec_prepared_counts"][:360].getnnz(axis=1).all()


def test_a_label_of_cells_of_any_type_spoils_no_other():
    rates = tissue(contrast=1)
    reference = cells(rates, 100, seed=2)
    reference.obs.loc[np.random.default_rng(0).random(600) < 0.6, "type"] = "Unknown"

    right, confidence = align(cells(rates, 60), reference)

    assert right.mean() > 0.97
    assert confidence.mean() > 0.6


def test_another_tissue_warns_and_gets_no_confidence():
    levels = factors(400, 1.0)
    with pytest.warns(scmrec.AlignmentWarning, match="another tissue"):
        confidence = align(cells(tissue(seed=8) * levels, 60), cells(tissue() * levels, 60, seed=2))[1]
    assert confidence.max() < 0.3


def test_names_out_of_step_with_the_columns_are_named_as_the_cause():
    query = cells(tissue(), 60)
    query.var_names = query.var_names.sort_values()
    with pytest.warns(scmrec.AlignmentWarning, match="out of step"):
        assert align(query, cells(tissue(), 60, seed=2))[1].max() < 0.3


@pytest.mark.parametrize("modality", ["rna", "auto"])
def test_sides_that_agree_only_in_what_tells_types_apart_correspond(modality):
    """Beside so uneven a query, this reference looks like gene activity. Either model must cope."""
    rates = tissue(2000)
    query = cells(rates * factors(2000, 2.6), 60, 3000)

    right, confidence = align(query, cells(rates, 60, 3000, 2), modality)

    assert modality == "auto" or query.uns["mrec"]["notes"]["marker_correlation"] < 0.5
    assert right.mean() > 0.95
    assert confidence.mean() > 0.7


@pytest.mark.parametrize("n_new", [30, 100])
def test_the_sibling_of_a_known_type_is_doubted(n_new):
    rates = tissue(contrast=2)
    query = cells(rates * factors(400, 0.3), [n_new, *[120] * 5])

    confidence = align(query, cells(rates, [0, *[80] * 5], seed=2))[1]

    assert confidence[:n_new].mean() < 0.35
    assert np.median(confidence[n_new:]) > 0.85
    assert np.median(query.obs["mrec_novelty"][:n_new]) > np.quantile(query.obs["mrec_novelty"][n_new:], 0.99)


def test_a_new_lineage_is_doubted_although_it_is_half_of_the_query():
    rates = tissue(contrast=2)
    query = cells(rates * factors(400, 0.3), [600, 0, *[120] * 4])

    confidence = align(query, cells(rates, [0, 0, *[80] * 4], seed=2))[1]

    assert confidence[:600].mean() < 0.2
    assert np.median(confidence[600:]) > 0.85


@pytest.mark.parametrize("balance", ["auto", 1])
def test_probabilities_are_calibrated_and_lead_with_the_label(balance):
    rates = tissue(contrast=0.6)
    query = cells(rates, [400, 100, 300, 200, 100, 300], depth=200)

    right, confidence = align(
        query, cells(rates, 150, depth=200, seed=2), probabilities=True, balance=balance
    )

    table = query.obsm["mrec_type_probabilities"]
    np.testing.assert_allclose(table.sum(axis=1), 1, rtol=1e-5)
    assert (table.idxmax(axis=1) == query.obs["mrec_type"].astype(str)).all()
    hits, stated = pd.get_dummies(query.obs["type"]).to_numpy().ravel(), table.to_numpy().ravel()
    assert right.mean() < 0.95
    assert abs(confidence.mean() - right.mean()) < 0.1
    assert np.abs(np.bincount((stated * 9.999).astype(int), stated - hits)).sum() / len(hits) < 0.035


def test_arrays_take_counts_and_name_bad_ones():
    rates = tissue()
    query, reference = cells(rates, 30), cells(rates, 30, seed=2)
    scmrec.pp.mrec_prepare(query, reference)
    x, y = (side.obsm["mrec_prepared"] for side in (query, reference))

    def run(**options):
        return scmrec.match(x, y, mode="wasserstein", labels=reference.obs["type"].to_numpy(int), **options)

    assert run(counts=(query.X.toarray(), reference.X)).notes["marker_correlation"] > 0.9
    for counts, cause in [
        ((query.X, reference.X[:, :9]), "same genes"),
        ((-query.X, reference.X), "negative"),
    ]:
        with pytest.raises(ValueError, match=cause):
            run(counts=counts)
    with pytest.raises(ValueError, match="180 numbers from 0 to 1"):
        run(quality=(np.ones(3), None))
