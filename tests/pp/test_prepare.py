"""What `mrec_prepare` makes of each modality, of odd input, and what it refuses."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from scmrec import datasets
from scmrec.pp import mrec_prepare

KEY = "mrec_prepared"
MARKERS = ["CD3", "CD4", "CD8", "CD19", "HLA-DR", "Ki67"]


def named(matrix, names):
    return AnnData(matrix, var=pd.DataFrame(index=list(names)))


def nearest_is_right(query, reference):
    x, y = query.obsm[KEY], reference.obsm[KEY]
    nearest = ((y**2).sum(axis=1) - 2 * x @ y.T).argmin(axis=1)
    return np.mean(reference.obs["cell_type"].to_numpy()[nearest] == query.obs["cell_type"].to_numpy())


@pytest.fixture
def rna():
    return datasets.simulated_rna(100, 120, n_genes=400, n_types=4)


@pytest.fixture
def atac():
    return datasets.simulated_atac(150, 150, n_peaks=3000, n_types=4, depth=800)


@pytest.mark.parametrize("modality", ["rna", "atac"])
def test_cells_of_a_type_meet_and_empty_ones_are_set_aside(modality, request):
    query, reference = request.getfixturevalue(modality)
    query.X = sparse.csr_matrix(query.X.multiply(np.arange(query.n_obs)[:, None] >= 3))
    mrec_prepare(query, reference, n_comps=10)
    assert query.uns[KEY]["query_modality"] == modality
    assert np.isnan(query.obsm[KEY][:3]).all()
    assert nearest_is_right(query[3:], reference) > 0.9


@pytest.mark.parametrize(("partner", "most"), [("rna", 0.1), ("atac", 0.75)])
def test_no_atac_coordinate_follows_depth(atac, rna, partner, most):
    rng = np.random.default_rng(0)
    for side in atac:
        kept = rng.random(side.shape) < rng.uniform(0.1, 1, (side.n_obs, 1))
        side.X = sparse.csr_matrix(side.X.multiply(kept))
    mrec_prepare(atac[0], rna[1] if partner == "rna" else atac[1], n_comps=10)
    depth = np.log((atac[0].X > 0).getnnz(axis=1))
    assert np.abs(np.corrcoef(depth, atac[0].obsm[KEY].T)[0, 1:]).max() < most


def test_separately_called_peaks_are_linked_by_overlap(atac):
    query, reference = atac
    query = query[:, np.random.default_rng(0).permutation(3000)[:2500]].copy()
    places = query.var_names.str.extract(r"chr(\w+):(\d+)-(\d+)").to_numpy()
    query.var_names = [f"{chrom}_{int(start) + 30}_{int(end) - 11}" for chrom, start, end in places]
    mrec_prepare(query, reference, n_comps=10)
    assert query.uns[KEY]["shared_features"] > 2000
    assert nearest_is_right(query, reference) > 0.9


@pytest.mark.parametrize("renamed", ["peak{1}", "chr{0}:{2}-{3}"])
def test_peaks_of_another_genome_are_not_shared(atac, renamed):
    query, reference = atac
    starts = np.random.default_rng(0).choice(10**8, 3000, replace=False)
    query.var_names = [renamed.format(1 + n % 3, n, start, start + 500) for n, start in enumerate(starts)]
    mrec_prepare(query, reference, n_comps=2)
    assert query.uns[KEY]["mode"] == "none"
    assert "genome build" in query.uns[KEY]["doubts"][0]


def test_far_outliers_do_not_hide_that_values_are_logged(rna):
    query, reference = rna
    query.X = np.log1p(query.X.toarray() * np.linspace(1, 9, 100)[:, None])
    query.X[:4] *= 1000
    mrec_prepare(query, reference, n_comps=10)
    assert query.uns[KEY]["query_values"] == "logged"
    assert np.isfinite(query.obsm[KEY]).all()
    assert nearest_is_right(query[4:], reference) > 0.9


@pytest.mark.parametrize("form", [np.copy, np.log1p])
def test_antibody_counts_get_the_centred_log_ratio(form):
    counts = np.random.default_rng(0).poisson([1, 5, 40, 300, 9, 2], (2, 30, 6)).astype(float)
    query, reference = named(form(counts[0]), MARKERS), named(counts[1], MARKERS)
    mrec_prepare(query, reference)
    expected = np.log1p(counts[0] / np.exp(np.log1p(counts[0]).mean(axis=1, keepdims=True)))
    np.testing.assert_allclose(query.obsm[KEY], expected, rtol=1e-5)


@pytest.mark.parametrize("names", [MARKERS, list("abcdef")])
@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1e-6, 0), (1, 1e6)])
def test_intensities_are_used_as_they_are(names, scale, offset):
    values = np.random.default_rng(0).normal(offset, scale, (2, 40, 6))
    query, reference = named(values[0, :, ::-1], names[::-1]), named(values[1], names)
    mrec_prepare(query, reference)
    np.testing.assert_array_equal([query.obsm[KEY], reference.obsm[KEY]], values)


def test_wide_plain_values_keep_their_distances():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 5)) @ rng.normal(size=(5, 500)) + 1e4
    query, reference = (named(half, (f"f{i}" for i in range(500))) for half in np.split(values, 2))
    mrec_prepare(query, reference, modality="other")
    found = np.linalg.norm(query.obsm[KEY] - reference.obsm[KEY], axis=1)
    np.testing.assert_allclose(found, np.linalg.norm(values[:30] - values[30:], axis=1), rtol=1e-3)


@pytest.mark.parametrize("modality", ["rna", "atac"])
@pytest.mark.parametrize(("ours", "theirs"), [([0], [0]), ([0, 1, 2], [0, 1, 2]), ([0], slice(None))])
def test_a_few_cells(modality, ours, theirs, request):
    query, reference = request.getfixturevalue(modality)
    query, reference = mrec_prepare(query[ours], reference[theirs], copy=True)
    assert np.isfinite(np.vstack([query.obsm[KEY], reference.obsm[KEY]])).all()


@pytest.mark.parametrize("modality", ["rna", "atac"])
def test_identical_cells_get_one_place(modality, request):
    cells = request.getfixturevalue(modality)[0]
    query, reference = (named(cells.X[[0] * 20], cells.var_names) for _ in range(2))
    mrec_prepare(query, reference)
    np.testing.assert_allclose(query.obsm[KEY], 0, atol=0.05)
    np.testing.assert_allclose(query.obsm[KEY], reference.obsm[KEY], atol=1e-4)


def test_sparse_input_is_never_made_dense():
    query, reference = datasets.simulated_atac(2000, 2000, n_peaks=60_000, depth=60)
    tracemalloc.start()
    mrec_prepare(query, reference, n_comps=2, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 60_000 * 4 / 5


@pytest.mark.parametrize(
    ("ours", "theirs", "reason"),
    [
        ("{}", "{}", "default names"),
        ("ENSG{:011}", "G{}A", r"share 0 features.*Ensembl IDs \(ENSG.*symbols \(G.*gene_symbols="),
    ],
)
def test_without_shared_features_only_geometry_is_left(rna, ours, theirs, reason):
    query, reference = (
        named(s.X, map(form.format, range(400))) for s, form in zip(rna, (ours, theirs), strict=True)
    )
    mrec_prepare(query, reference)
    assert query.uns[KEY]["mode"] == "none"
    assert pd.Series(query.uns[KEY]["doubts"]).str.contains(reason).all()
    assert np.isfinite(query.obsm[KEY]).all()


@pytest.mark.parametrize(("centred_alone", "mode"), [(True, "none"), (False, "wasserstein")])
def test_axes_of_separate_embeddings_are_not_shared(centred_alone, mode):
    values = np.random.default_rng(0).normal(size=(2, 100, 20))
    values -= values.mean(axis=1 if centred_alone else (0, 1), keepdims=True)
    query, reference = (named(side, (f"PC{i}" for i in range(20))) for side in values)
    mrec_prepare(query, reference)
    assert query.uns[KEY]["mode"] == mode


def spoilt(value):
    def spoil(matrix):
        matrix[-1, 5] = value
        return matrix

    return spoil


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        (spoilt(np.nan), {}, ValueError, "query.X holds NaN or infinite"),
        (spoilt(np.inf), {}, ValueError, "query.X holds NaN or infinite"),
        (lambda x: x - x.mean(axis=0), {"layer": ("z", None)}, ValueError, "looks scaled.*layer="),
        (np.zeros_like, {}, ValueError, "query.X holds only zeros"),
        (np.copy, {"layer": "count"}, KeyError, "Did you mean 'counts'"),
        (np.copy, {"gene_symbols": "symbol"}, KeyError, "not in query.var"),
        (np.copy, {"modality": "RNA"}, ValueError, "Did you mean 'rna'"),
        (np.copy, {"modality": ("rna",)}, ValueError, "one value or a"),
        (np.copy, {"n_comps": 0}, ValueError, "n_comps=0"),
        (np.copy, {"genes": pd.DataFrame()}, ValueError, "both sides look like 'rna'"),
    ],
)
def test_refusals_leave_both_sides_alone(rna, change, options, error, message):
    query, reference = rna
    query.layers["counts"] = query.X
    query.X = query.layers["z"] = change(query.X.toarray())
    with pytest.raises(error, match=message):
        mrec_prepare(query, reference, **options)
    assert not any(KEY in side.obsm or KEY in side.uns for side in rna)


def test_a_scaled_panel_of_genes_is_refused(rna):
    panel = rna[0].X[:, :80].toarray()
    with pytest.raises(ValueError, match="looks scaled"):
        mrec_prepare(named(panel - panel.mean(axis=0), rna[0].var_names[:80]), rna[1])


def test_antibody_counts_against_intensities_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="query holds counts, but the reference holds intensities"):
        mrec_prepare(named(rng.poisson(9, (20, 6)), MARKERS), named(rng.normal(size=(20, 6)), MARKERS))


@pytest.mark.parametrize(
    ("name", "modality", "values"),
    [
        ("dendritic_villani", "rna", "logged"),
        ("flow_hipc_tcells", "protein", "plain"),
        ("myeloid_paul_batches", "rna", "counts"),
    ],
)
def test_real_data_are_recognised(real_pair, name, modality, values):
    query, reference, _ = real_pair(f"batches/{name}")
    mrec_prepare(query, reference)
    assert (query.uns[KEY]["query_modality"], query.uns[KEY]["query_values"]) == (modality, values)
