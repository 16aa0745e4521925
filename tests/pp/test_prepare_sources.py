"""Which matrix `mrec_prepare` reads beside a scaled `X`, and which peaks it takes for the same."""

import anndata
import numpy as np
import pandas as pd
import pytest

from scmrec import datasets
from scmrec.pp import mrec_prepare

KEY = "mrec_prepared"


@pytest.fixture
def rna():
    return datasets.simulated_rna(100, 120, n_genes=600, n_types=4)


def prepared(query, reference, **options):
    return mrec_prepare(query, reference, n_comps=5, copy=True, **options)[0]


def scaled(cells, *, centre=True):
    logs = np.log1p(cells.X.toarray())
    return (logs - centre * logs.mean(axis=0)) / (logs.std(axis=0) + 1e-9)


@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("name", ["counts", "raw_counts", "UMIs"])
def test_a_layer_of_counts_stands_in_for_scaled_values(rna, name, centre):
    query, reference = rna
    expected = prepared(query, reference)
    query.layers[name], query.X = query.X, scaled(query, centre=centre)
    found = prepared(query, reference)
    assert found.uns[KEY]["query_matrix"] == f"query.layers[{name!r}]"
    assert found.uns[KEY]["reference_matrix"] == "reference.X"
    np.testing.assert_allclose(found.obsm[KEY], expected.obsm[KEY], atol=1e-3)


@pytest.mark.parametrize("backed", [None, "r"])
@pytest.mark.parametrize("n_kept", [100, 400])
def test_raw_stands_in_with_all_of_its_genes(rna, n_kept, backed, tmp_path):
    query, reference = rna
    expected = prepared(query, reference)
    query.raw = query.copy()
    query = query[:, :n_kept].copy()
    query.layers["counts"], query.X = query.X, scaled(query)
    query.write_h5ad(tmp_path / "query.h5ad")
    query = anndata.read_h5ad(tmp_path / "query.h5ad", backed=backed)
    mrec_prepare(query, reference, n_comps=5)
    assert query.uns[KEY]["query_matrix"] == "query.raw.X"
    np.testing.assert_allclose(query.obsm[KEY], expected.obsm[KEY], atol=1e-3)


@pytest.mark.parametrize(("title", "option"), [("target", "target"), ("symbol", None)])
def test_symbols_that_were_added_after_raw_name_its_genes(rna, title, option):
    query, reference = rna
    symbols, query.var_names = query.var_names, [f"probe{i}" for i in range(query.n_vars)]
    query.raw = query.copy()
    query.X, query.var[title] = scaled(query), symbols
    assert prepared(query, reference, gene_symbols=option).uns[KEY]["shared_features"] == 600


def test_a_raw_that_is_scaled_too_is_no_cure(rna):
    query, reference = rna
    query.X = scaled(query)
    query.raw = query.copy()
    with pytest.raises(ValueError, match=r"query\.X .* looks scaled.*layer="):
        mrec_prepare(query, reference)


def test_values_that_are_not_scaled_are_read_where_they_are(rna):
    query, reference = rna
    query.layers["counts"], query.X = query.X, query.X.log1p()
    assert prepared(query, reference).uns[KEY]["query_matrix"] == "query.X"


def numbered(cells, *, coordinates):
    cells = cells.copy()
    var = cells.var_names.str.extract(r"(?P<chrom>.+):(?P<start>\d+)-(?P<end>\d+)")
    cells.var = (var if coordinates else var[[]]).set_axis(pd.Index([f"Peak_{i + 1}" for i in var.index]))
    return cells


def test_numbered_peaks_are_matched_by_their_coordinates():
    query, reference = datasets.simulated_atac(150, 150, n_peaks=3000, n_types=4, depth=800)
    query = query[:, 100:].copy()
    expected = prepared(query, reference).obsm[KEY]
    found = prepared(*(numbered(side, coordinates=True) for side in (query, reference)))
    assert not found.uns[KEY]["doubts"]
    assert abs(np.corrcoef(found.obsm[KEY][:, 0], expected[:, 0])[0, 1]) > 0.99
    blind = prepared(*(numbered(side, coordinates=False) for side in (query, reference)))
    assert "may not be the same peak" in blind.uns[KEY]["doubts"][0]
    both = numbered(reference, coordinates=False)
    assert not prepared(both[:, 100:].copy(), both).uns[KEY]["doubts"]
