import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scmrec import datasets
from scmrec._blocks import workers
from scmrec.datasets._counts import draw_counts


def profiles(adata):
    """Each type's log share of counts, less the mean over types."""
    types = adata.obs["cell_type"]
    sums = 1 + np.array([adata.X[(types == name).to_numpy()].sum(axis=0).A1 for name in types.cat.categories])
    logs = np.log(sums / sums.sum(axis=1, keepdims=True))
    return logs - logs.mean(axis=0)


def test_counts_follow_their_rates_and_depth():
    rates = np.array([[[0.7, 0.2, 0.1, 0.0]], [[0.0, 0.1, 0.1, 0.8]]])
    types = np.arange(4000) % 2
    counts = draw_counts(np.log(rates + 1e-12), types, 200, np.random.default_rng(0))
    counts.check_format()
    for kind in (0, 1):
        np.testing.assert_allclose(counts[types == kind].mean(axis=0), 200 * rates[kind], rtol=0.04)


def test_the_seed_alone_decides_the_counts():
    def simulate(n_jobs, seed):
        with workers(n_jobs):
            return datasets.simulated_rna(400, 10, n_genes=300, rng=seed)[0].X

    assert (simulate(1, 0) != simulate(2, 0)).nnz == 0
    assert (simulate(1, 0) != simulate(1, 1)).nnz > 0


def test_many_peaks_at_low_depth_stay_in_range():
    query, _ = datasets.simulated_atac(30_000, 1, n_peaks=150_000, n_types=1, depth=2)
    query.X.check_format()
    assert query.X.has_canonical_format
    assert np.diff(query.X.indptr).min() >= 1


@pytest.mark.parametrize("simulate", [datasets.simulated_rna, datasets.simulated_atac])
def test_batches_share_their_types_and_differ_by_the_batch_effect(simulate):
    def gap(query, reference):
        return np.std(np.log((1 + query.X.sum(axis=0)) / (1 + reference.X.sum(axis=0))))

    pair = simulate(600, 600, n_types=4, batch_effect=1.0)
    assert list(cdist(*map(profiles, pair), "correlation").argmin(axis=1)) == [0, 1, 2, 3]
    assert gap(*pair) > 2 * gap(*simulate(600, 600, n_types=4, batch_effect=0.0))


def test_peaks_in_a_gene_follow_that_gene():
    atac, rna, genes = datasets.simulated_atac_rna(800, 800, n_peaks=3000, n_genes=300, n_types=4)
    peaks = atac.var_names.str.extract(r"(\w+):(\d+)-")
    starts = peaks[1].astype(int).to_numpy()[:, None]
    inside = (peaks[0].to_numpy()[:, None] == genes["chrom"].to_numpy()) & (
        starts >= genes["start"].to_numpy()
    )
    peak, gene = np.nonzero(inside & (starts < genes["end"].to_numpy()))
    assert list(genes["gene"]) == list(rna.var_names)
    assert np.corrcoef(profiles(atac)[:, peak].ravel(), profiles(rna)[:, gene].ravel())[0, 1] > 0.4


def test_three_gaussians_are_split_evenly_and_lie_apart():
    query, reference = datasets.three_gaussians(600)
    assert list(query.obs["cell_type"].value_counts()) == list(reference.obs["cell_type"].value_counts())
    nearest = cdist(query.X, reference.X).argmin(axis=1)
    assert list(reference.obs["cell_type"].iloc[nearest]) == list(query.obs["cell_type"])


def test_pbmc_holds_the_counts_behind_scanpys_logarithms():
    import scanpy as sc

    query, reference = datasets.pbmc()
    source = sc.datasets.pbmc68k_reduced()
    assert sorted([*query.obs_names, *reference.obs_names]) == sorted(source.obs_names)
    source = source[query.obs_names]
    logged = np.log1p(1e4 * query.X.toarray() / source.obs["n_counts"].to_numpy()[:, None])
    np.testing.assert_allclose(logged, source.raw.X.toarray(), atol=2e-3)


def test_a_request_beyond_memory_is_refused():
    with pytest.raises(MemoryError, match="Lower depth"):
        datasets.simulated_rna(10**7, 1, n_genes=10**5, depth=10**5, n_types=1)


def test_the_blood_cells_need_no_raw_which_scanpys_v2_preset_drops(monkeypatch):
    import scanpy as sc

    query, reference = datasets.pbmc()
    source = sc.datasets.pbmc68k_reduced()
    source.layers["counts"] = sc.concat([query, reference])[source.obs_names].X.copy()
    del source.raw
    monkeypatch.setattr(sc.datasets, "pbmc68k_reduced", lambda: source)
    assert (datasets.pbmc()[0].X != query.X).nnz == 0
