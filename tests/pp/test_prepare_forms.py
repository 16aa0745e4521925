"""Every ordinary form of the same measurements gives the coordinates of the clean form."""

import warnings

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from scmrec import datasets
from scmrec.features.io import _source
from scmrec.pp import mrec_prepare


@pytest.fixture(scope="module")
def pair():
    query, reference = datasets.simulated_rna(120, 150, n_genes=400, n_types=4, depth=500)
    query.var_names = reference.var_names = [f"Gene{number}a" for number in range(400)]
    return query, reference


@pytest.fixture(scope="module")
def clean(pair):
    return coordinates(*pair)


def coordinates(query, reference, **options):
    query, reference = mrec_prepare(query, reference, n_comps=6, copy=True, **options)
    assert query.uns["mrec_prepared"]["mode"] == "wasserstein"
    return np.vstack([query.obsm["mrec_prepared"], reference.obsm["mrec_prepared"]])


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-3 * expected.std())


def rebuilt(cells, matrix=None, names=None, **var):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        table = pd.DataFrame(var, index=cells.var_names if names is None else names)
        return anndata.AnnData(cells.X if matrix is None else matrix, cells.obs[[]], table)


def normalised(counts, total):
    return counts.toarray() * total / counts.sum(axis=1).reshape(-1, 1).__array__()


def split_entries(counts):
    """Each count as two entries and a stored zero, in falling order of columns."""
    mirrored = sparse.csr_array(counts[:, ::-1])
    parts = np.column_stack([mirrored.data - 1, np.ones(mirrored.nnz), np.zeros(mirrored.nnz)]).ravel()
    columns = np.repeat(counts.shape[1] - 1 - mirrored.indices, 3)
    return sparse.csr_matrix((parts, columns, 3 * mirrored.indptr), shape=counts.shape)


MATRICES = {
    "dense": lambda x: x.toarray(),
    "dense by columns": lambda x: np.asfortranarray(x.toarray(), np.float64),
    "csc": sparse.csc_matrix,
    "csr array": sparse.csr_array,
    "csc array": sparse.csc_array,
    "int64": lambda x: x.astype(np.int64),
    "uint16": lambda x: x.toarray().astype(np.uint16),
    "repeated entries": split_entries,
    "tiny unit": lambda x: x * 1e-6,
    "per million": lambda x: normalised(x, 1e6),
    "per hundred": lambda x: normalised(x, 100),
    "logged": lambda x: sparse.csr_matrix(np.log1p(normalised(x, 1e4)).astype(np.float32)),
    "logged raw": lambda x: np.log1p(x.toarray()),
    "log2": lambda x: np.log2(1 + normalised(x, 1e6)),
    "log10": lambda x: np.log10(1 + normalised(x, 700)),
    "dask dense": lambda x: da.from_array(x.toarray(), chunks=(50, 150)),
    "dask sparse": lambda x: da.from_array(sparse.csr_matrix(x), chunks=(50, -1), asarray=False),
    "dask by columns": lambda x: da.from_array(sparse.csc_matrix(x), chunks=(-1, 150), asarray=False),
}


@pytest.mark.parametrize("form", MATRICES)
def test_form_of_the_matrix(pair, clean, form):
    query, reference = pair
    assert_same(coordinates(rebuilt(query, MATRICES[form](query.X)), reference), clean)


def test_counts_in_a_layer(pair, clean):
    query = rebuilt(pair[0], -pair[0].X.toarray())
    query.layers["counts"] = pair[0].X
    assert_same(coordinates(query, pair[1], layer=("counts", None)), clean)


def test_order_of_cells_and_genes(pair, clean):
    query, reference = pair
    rng = np.random.default_rng(0)
    cells = rng.permutation(query.n_obs)
    found = coordinates(query[cells, rng.permutation(400)], reference[:, rng.permutation(400)])
    assert_same(found, np.vstack([clean[cells], clean[query.n_obs :]]))


def ensembl(version=""):
    return [f"ENSG{number:011}{version}" for number in range(400)]


NAMES = {
    "upper case": lambda q, r: (rebuilt(q, names=q.var_names.str.upper()), r),
    "padded": lambda q, r: (rebuilt(q, names=q.var_names + " "), r),
    "symbols in a column": lambda q, r: (rebuilt(q, names=ensembl(".7"), gene_symbols=q.var_names), r),
    "categorical symbols": lambda q, r: (
        q,
        rebuilt(r, names=ensembl(), feature_name=pd.Categorical(r.var_names), chromosome_name="1"),
    ),
    "IDs in a column": lambda q, r: (rebuilt(q, gene_ids=ensembl()), rebuilt(r, names=ensembl(".2"))),
    "default names": lambda q, r: (rebuilt(q, names=list(map(str, range(400))), symbol=q.var_names), r),
}


@pytest.mark.parametrize("form", NAMES)
def test_form_of_the_names(pair, clean, form):
    assert_same(coordinates(*NAMES[form](*pair)), clean)


@pytest.mark.parametrize("columns", ["mine", ["theirs", "mine"]])
def test_a_column_of_any_title_can_be_named(pair, clean, columns):
    query = rebuilt(pair[0], names=ensembl(), mine=pair[0].var_names, theirs=ensembl())
    assert_same(coordinates(query, pair[1], gene_symbols=(columns, None)), clean)


def extended(cells, names, **var):
    """The cells with weaker copies of their first genes, under these names."""
    return rebuilt(
        cells,
        sparse.hstack([cells.X[:, : len(names)] > 1, cells.X], "csr"),
        [*names, *cells.var_names],
        **var,
    )


def test_genes_of_one_side_and_weaker_namesakes_are_ignored(pair, clean):
    query, reference = pair
    own = [f"Own{number}a" for number in range(90)]
    query = extended(query, [*query.var_names[:20], *own])
    assert_same(coordinates(query, reference), clean)


@pytest.mark.parametrize("other", ["Peaks", "Antibody Capture", "CRISPR Guide Capture"])
def test_mixed_feature_types(pair, clean, other):
    names, types = (
        [f"chr1:{n}00-{n}50" for n in range(1, 300)],
        pd.Categorical([other] * 299 + ["Gene Expression"] * 400),
    )
    assert_same(coordinates(*(extended(side, names, feature_types=types) for side in pair)), clean)


@pytest.mark.parametrize("form", ["dense", "csr array", "csc"])
@pytest.mark.parametrize("opening", ["backed", "lazy", "zarr"])
def test_files_are_sampled_and_read_in_blocks(pair, form, opening, tmp_path, monkeypatch):
    monkeypatch.setattr(_source, "_SAMPLE_ROWS", 80)
    monkeypatch.setattr(_source, "_FILE_VALUES", 5000)
    stored = rebuilt(pair[0], MATRICES[form](pair[0].X))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if opening == "backed":
            stored.write_h5ad(tmp_path / "query.h5ad")
            query = anndata.read_h5ad(tmp_path / "query.h5ad", backed="r")
        else:
            stored.write_zarr(tmp_path / "query.zarr")
            query = open_zarr(tmp_path / "query.zarr", stored, opening)
    mrec_prepare(query, pair[1].copy(), n_comps=6)
    assert_same(query.obsm["mrec_prepared"], coordinates(*pair)[: query.n_obs])


def open_zarr(path, stored, opening):
    if opening == "lazy":
        pytest.importorskip("xarray")
        pytest.importorskip("anndata", minversion="0.12")
        return anndata.experimental.read_lazy(path)
    import zarr

    matrix = zarr.open(path, mode="r")["X"]
    return rebuilt(stored, anndata.io.sparse_dataset(matrix) if sparse.issparse(stored.X) else matrix)


def test_modalities_of_a_mudata(pair, clean):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            import mudata
        except TypeError:
            pytest.skip("this release of mudata cannot be imported beside this one of anndata")
        both = mudata.MuData({"first": pair[0].copy(), "second": pair[1].copy()})
    mrec_prepare(both["first"], both["second"], n_comps=6)
    assert_same(both["first"].obsm["mrec_prepared"], clean[:120])
    with pytest.raises(TypeError, match="mdata"):
        mrec_prepare(both, both["second"])


def test_threads_change_nothing_and_the_matrix_is_untouched(pair):
    query = rebuilt(pair[0], split_entries(pair[0].X))
    before = query.X.data.copy(), query.X.indices.copy()
    results = []
    for n_jobs in (1, 3):
        mrec_prepare(query, pair[1].copy(), n_jobs=n_jobs)
        results.append(query.obsm["mrec_prepared"])
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(before, (query.X.data, query.X.indices))
