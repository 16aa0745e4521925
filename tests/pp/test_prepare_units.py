"""Values that were transformed before, and features in another order or company."""

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from scmrec import datasets
from scmrec.pp import mrec_prepare
from scmrec.tl import mrec_align

MARKERS = [f"CD{number}" for number in range(1, 41)]


def named(matrix, names, **var):
    return AnnData(matrix, var=pd.DataFrame(var, index=list(names)))


@pytest.fixture
def rna():
    return datasets.simulated_rna(150, 150, n_genes=400, n_types=4)


@pytest.mark.parametrize(
    "divisor",
    [lambda c: c.sum(axis=1, keepdims=True) / 1e4, lambda c: np.exp(np.log1p(c).mean(axis=1, keepdims=True))],
    ids=["total", "clr"],
)
def test_normalised_antibodies_give_the_coordinates_of_their_counts(divisor):
    counts = np.random.default_rng(0).poisson(np.geomspace(1, 500, 40), (60, 40)).astype(np.float32)
    query, reference = named(np.log1p(counts / divisor(counts)), MARKERS), named(counts, MARKERS)
    mrec_prepare(query, reference)
    np.testing.assert_allclose(query.obsm["mrec_prepared"], reference.obsm["mrec_prepared"], atol=0.01)


@pytest.mark.parametrize(
    "change", [lambda v: (v - v.mean(axis=0)) / v.std(axis=0), lambda v: np.sinh(v) * 150]
)
def test_intensities_of_which_one_side_was_transformed_are_refused(change):
    values = np.random.default_rng(0).normal(3, 1, (2, 100, 8))
    query, reference = named(change(values[0]), MARKERS[:8]), named(values[1], MARKERS[:8])
    mrec_prepare(query, reference)
    with pytest.raises(ValueError, match="different scales"):
        mrec_align(query, reference)


def test_genes_that_were_scaled_without_centring_are_refused(rna):
    logs = np.log1p(rna[0].X.toarray())
    rna[0].X = np.minimum(logs / (logs.std(axis=0) + 1e-9), 10)
    with pytest.raises(ValueError, match="variance 1 in every gene"):
        mrec_prepare(*rna)


def test_square_roots_are_not_taken_for_logarithms(rna):
    rna[0].X = np.sqrt(rna[0].X / 2)
    with pytest.raises(ValueError, match="square roots"):
        mrec_prepare(*rna)


def test_a_column_of_symbols_need_be_on_one_side_only(rna):
    query, reference = rna
    query.var["mine"], query.var_names = query.var_names, [f"ENSG{i:011}" for i in range(400)]
    mrec_prepare(query, reference, gene_symbols="mine")
    assert query.uns["mrec_prepared"]["shared_features"] == 400
    with pytest.raises(KeyError, match="Did you mean 'mine'"):
        mrec_prepare(query, reference, gene_symbols="mone")


@pytest.mark.parametrize(("antibodies", "modality"), [(["HTO1", "HTO2"], "rna"), (MARKERS[:2], "protein")])
def test_hashtags_do_not_stand_for_the_references_genes(rna, antibodies, modality):
    rng = np.random.default_rng(0)
    query = named(rng.poisson(9, (50, 5)), MARKERS[:5])
    genes = named(rna[1].X.toarray(), rna[1].var_names, feature_types="Gene Expression")
    tags = named(rng.poisson(9, (150, 2)), antibodies, feature_types="Antibody Capture")
    mrec_prepare(query, anndata.concat([genes, tags], axis=1))
    assert query.uns["mrec_prepared"]["reference_modality"] == modality


def test_linked_coordinates_ignore_the_order_of_many_genes():
    query, reference, genes = datasets.simulated_atac_rna(200, 200, n_peaks=4000, n_genes=600, depth=600)
    backwards, _ = mrec_prepare(query, reference[:, ::-1], genes=genes, copy=True)
    mrec_prepare(query, reference, genes=genes)
    # An axis may change its sign, on both sides alike.
    np.testing.assert_allclose(abs(backwards.obsm["mrec_linked"]), abs(query.obsm["mrec_linked"]), atol=0.01)


def cytometry(seed, n=600):
    rng = np.random.default_rng(seed)
    values = 1 + 3 * np.eye(6)[rng.integers(6, size=n)] + 0.5 * rng.standard_normal((n, 6))
    return AnnData(values.astype(np.float32), var=pd.DataFrame(index=[f"CD{i}" for i in range(1, 7)]))


def test_a_cytometer_s_own_channels_are_no_markers():
    plain = cytometry(0), cytometry(1)
    names = pd.DataFrame(index=["Time", *plain[0].var_names, "Event_length"])
    timed = [
        AnnData(np.c_[np.arange(600) * rate, side.X, np.full(600, 30)].astype(np.float32), var=names)
        for side, rate in zip(plain, (1, 500), strict=True)
    ]
    for sides in (plain, timed):
        mrec_prepare(*sides)
    np.testing.assert_array_equal(timed[0].obsm["mrec_prepared"], plain[0].obsm["mrec_prepared"])


def test_linear_intensities_against_their_arcsinh_are_refused():
    query, reference = cytometry(0), cytometry(1)
    query.X = np.sinh(query.X) / 4
    mrec_prepare(query, reference)
    with pytest.raises(ValueError, match="longer upper tail in the query"):
        mrec_align(query, reference)


def test_scaled_values_are_not_compared_with_counts_as_they_are():
    query, reference = datasets.simulated_rna(100, 100, n_genes=200, depth=200)
    values = query.X.toarray()
    query.X = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
    with pytest.raises(ValueError, match="looks scaled") as refusal:
        mrec_prepare(query, reference)
    assert "other" not in str(refusal.value)
    mrec_prepare(query, reference, modality="other")
    with pytest.raises(ValueError, match="z-scores"):
        mrec_align(query, reference)


def test_features_of_one_side_do_not_set_the_unit_of_a_count():
    query, reference = datasets.simulated_rna(100, 100, n_genes=200, depth=200)
    query.X = query.X.toarray() * 1.37
    names = pd.DataFrame(index=[*query.var_names, "Intensity"])
    wider = AnnData(np.c_[query.X, np.full(100, 1e-3)], var=names)
    for side in (query, wider):
        mrec_prepare(side, reference.copy())
    first, second = (side.obsm["mrec_prepared_counts"].toarray() for side in (query, wider))
    np.testing.assert_allclose(second, first, rtol=1e-4)
