"""The reading of feature names and of the kind of values, and the PCA, on generated input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from scmrec._linalg import principal_axes
from scmrec.features import open_source
from scmrec.features.detect._modality import choose_declared, named_modality
from scmrec.features.detect._names import feature_keys, namings
from scmrec.features.detect._values import detect_values
from scmrec.features.io._sparse import take_columns

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
symbols = st.from_regex(r"[A-DF-Z][A-Za-z0-9]{1,6}(\.[0-9]|-AS1)?", fullmatch=True)


@seeded
@given(st.lists(symbols, min_size=1, unique_by=str.casefold))
def test_symbols_lose_case_and_padding_but_stay_distinct(names):
    keys = feature_keys(names)
    assert keys.is_unique
    assert keys.equals(feature_keys([f" {name.swapcase()}\t" for name in names]))


@seeded
@given(st.sampled_from(["ENSG", "ENSMUSG", "ENSDARG"]), st.integers(0, 10**10), st.integers(1, 99))
def test_ensembl_versions_are_dropped(prefix, number, version):
    bare, versioned, other = feature_keys(
        [f"{prefix}{n:011}{v}" for n, v in [(number, ""), (number, f".{version}"), (number + 1, "")]]
    )
    assert bare == versioned != other


@seeded
@given(st.lists(st.text(), min_size=1))
def test_any_text_can_name_features(texts):
    names = namings(pd.DataFrame({"gene_name": texts[::-1]}, index=texts), None, "query")[0]
    assert len(feature_keys(names)) == len(texts)
    assert named_modality(names) in (None, "atac", "protein", "other")


def test_positions_are_not_names_but_entrez_ids_are():
    assert not any(feature_keys(["0", "3", "17", "20411"]))
    assert all(feature_keys(["1", "7157", "100287102"]))


@pytest.mark.parametrize(
    ("query", "reference", "has_genes", "expected"),
    [
        (["rna", "atac"], ["rna", "atac"], False, ("rna", "rna")),
        (["rna", "atac"], ["rna", "atac"], True, ("atac", "rna")),
        (["atac"], ["rna", "atac"], False, ("atac", "atac")),
        (["atac"], ["rna", "atac"], True, ("atac", "rna")),
        (["protein"], ["rna", "atac"], False, ("protein", "rna")),
    ],
)
def test_choice_among_feature_types(query, reference, has_genes, expected):
    assert choose_declared((query, reference), has_genes) == expected


@seeded
@given(st.integers(0, 99), st.sampled_from([None, np.e, 2.0, 10.0]), st.floats(2, 6), st.integers(60, 300))
def test_the_base_is_found_whatever_the_total_and_the_genes_kept(seed, base, log_total, n_kept):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.gamma(0.5, 3, 300) * rng.uniform(0.5, 2, (40, 1)))
    values = counts * 10**log_total / counts.sum(axis=1, keepdims=True)
    values = values if base is None else np.log1p(values) / np.log(base)
    found = detect_values(sparse.csr_array(values[:, :n_kept].astype(np.float32)))
    assert (found.base, found.proven) == (base, True)


@seeded
@given(st.integers(0, 99), st.sampled_from([np.asarray, sparse.csr_matrix, sparse.csc_array]))
def test_rows_and_columns_are_read_as_numpy_reads_them(seed, form):
    rng = np.random.default_rng(seed)
    values = rng.poisson(0.4, (rng.integers(1, 30), 12))
    rows, columns = np.unique(rng.integers(len(values), size=9)), rng.integers(12, size=4)
    source = open_source(form(values), "X")
    np.testing.assert_array_equal(
        take_columns(source.take(rows), columns).toarray(), values[rows][:, columns]
    )
    np.testing.assert_array_equal(source.map(lambda block: block.toarray()), values)


@pytest.mark.parametrize("density", [0.05, 0.6])
@pytest.mark.parametrize("n_features", [40, 600])
def test_axes_hold_the_variance_of_an_exact_pca(density, n_features):
    rng = np.random.default_rng(0)
    rates = rng.gamma(1, density, (6, n_features))
    values = rng.poisson(rates[rng.integers(6, size=400)]).astype(np.float32)
    axes, mean = principal_axes([sparse.csr_array(values[:150]), sparse.csr_array(values[150:])], 10, rng)
    exact = np.linalg.svd(values - values.mean(axis=0), compute_uv=False)[:10]
    np.testing.assert_allclose(axes.T @ axes, np.eye(10), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm((values - mean) @ axes, axis=0), exact, rtol=0.05)
