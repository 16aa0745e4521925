"""Which values `mrec_transfer(var_names=)` averages, and how it finds them."""

import anndata
import numpy as np
import pytest

from scmrec import datasets, pp, tl


@pytest.fixture
def pair():
    query, reference = datasets.simulated_rna(60, 120, n_genes=400, n_types=3)
    pp.mrec_prepare(query, reference, n_comps=10)
    tl.mrec_align(query, reference)
    return query, reference


def logs(counts, total=1e4):
    counts = counts.toarray()
    return np.log1p(total * counts / counts.sum(axis=1, keepdims=True))


def assert_imputed(query, reference, names, values, **options):
    tl.mrec_transfer(query, reference, var_names=names, **options)
    assert list(query.obsm["mrec_imputed"].columns) == list(names)
    expected = query.n_obs * query.obsm["mrec_coupling"] @ values
    np.testing.assert_allclose(query.obsm["mrec_imputed"], expected, rtol=1e-4, atol=1e-4)


def test_counts_are_normalised_but_logarithms_and_a_named_layer_are_not(pair):
    reference, names = pair[1], pair[1].var_names[[7, 2]]
    counts = reference.layers["counts"] = reference.X
    assert_imputed(*pair, names, logs(counts)[:, [7, 2]])
    assert_imputed(*pair, names, counts.toarray()[:, [7, 2]], layer="counts")
    reference.X = logs(counts, 500)
    assert_imputed(*pair, names, reference.X[:, [7, 2]])


def test_raw_serves_where_x_is_scaled_or_lacks_the_gene(pair):
    query, reference = pair
    names, expected = reference.var_names, logs(reference.X)
    reference.raw = reference.copy()
    reference = reference[:, :350].copy()
    assert_imputed(query, reference, names[[3, 390]], expected[:, [3, 390]])
    reference.X = expected[:, :350] - expected[:, :350].mean(axis=0)
    assert_imputed(query, reference, names[[3]], expected[:, [3]])
    del reference.raw
    assert_imputed(query, reference, names[[3]], reference.X[:, [3]])


@pytest.mark.parametrize("title", ["feature_name", "anything"])
def test_genes_are_found_by_their_symbols_beside_ids(pair, title):
    reference = pair[1]
    symbols = reference.var[title] = list(reference.var_names)
    reference.var_names = [f"ENSG{i:011d}.2" for i in range(400)]
    assert_imputed(*pair, [symbols[5], "ENSG00000000009"], logs(reference.X)[:, [5, 9]])
    with pytest.raises(KeyError, match=r"'CD3D' is not in reference\.var_names"):
        tl.mrec_transfer(*pair, var_names="CD3D")


def test_genes_and_antibodies_each_have_their_own_depth(pair):
    query, reference = pair
    counts = np.random.default_rng(0).poisson(300, (120, 3))
    both = anndata.AnnData(np.hstack([reference.X.toarray(), counts]), reference.obs)
    both.var_names = [*reference.var_names, "CD3", "CD4", "guide"]
    both.var["feature_types"] = (
        ["Gene Expression"] * 400 + ["Antibody Capture"] * 2 + ["CRISPR Guide Capture"]
    )
    clr = np.log1p(counts[:, 1] / np.exp(np.log1p(counts[:, :2]).mean(axis=1)))
    expected = np.column_stack([counts[:, 2], clr, logs(reference.X)[:, 4]])
    assert_imputed(query, both, ["guide", "CD4", reference.var_names[4]], expected)
