import runpy

import anndata
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree

import scmrec
from scmrec import datasets, pp, tl
from scmrec._inputs import Side
from scmrec.models.batch import sample_sides

MEANS = 2 * np.random.default_rng(0).normal(size=(4, 20))
SHIFTS = 2 * np.random.default_rng(1).normal(size=(3, 20))


def cells(*samples, seed=0):
    """Shuffled cells, their types and their samples, from each sample's `(size, shift)`."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(len(samples)), [size for size, _ in samples]))
    types, shifts = rng.integers(len(MEANS), size=len(codes)), np.array([shift for _, shift in samples])
    return MEANS[types] + shifts[codes] + rng.normal(size=(len(codes), 20)), types, codes


def matched(x, samples, **options):
    y, known, _ = cells((600, np.zeros(20)), seed=9)
    return scmrec.match(x, y, mode="wasserstein", labels=known, batches=(samples, None), **options), known


def left_over(matching, types, rows):
    """The length of the shift that these cells still have."""
    return np.linalg.norm((matching.joint[0] - MEANS[types])[rows].mean(axis=0))


def test_each_sample_loses_its_own_shift():
    x, types, samples = cells((300, SHIFTS[0]), (200, SHIFTS[1]), (150, SHIFTS[2]))
    (apart, known), (as_one, _) = matched(x, samples), matched(x, None)
    assert max(left_over(apart, types, samples == each) for each in range(3)) < 1
    assert min(left_over(as_one, types, samples == each) for each in range(3)) > 3
    assert (known[apart.mapping] == types).mean() > 0.99


def test_a_tiny_sample_borrows_from_the_one_that_is_like_it():
    x, _, samples = cells((300, SHIFTS[0]), (300, SHIFTS[1]), (3, SHIFTS[1]))
    moves = matched(x, samples)[0].joint[0] - x
    assert np.linalg.norm(moves[samples == 2] + SHIFTS[1], axis=1).max() < 0.2 * np.linalg.norm(SHIFTS[1])


def test_a_small_sample_borrows_for_its_genes_but_keeps_its_own_shift():
    x, _, samples = cells((900, SHIFTS[0]), (150, SHIFTS[1]))
    query = Side(x, np.full(1050, 1 / 1050), batches=samples, counts=sparse.csr_array(np.ones((1050, 2))))
    large, small = sample_sides(query, np.random.default_rng(0))
    assert [len(side) for side in (*large, *small)] == [900, 900, 150, 600]
    np.testing.assert_array_equal(small[1].values[:150], x[samples == 1])


def test_rows_keep_their_weights_whatever_the_threads():
    x, _, samples = cells((200, SHIFTS[0]), (30, SHIFTS[1]))
    weights = np.arange(230.0) % 7
    first, second = (matched(x, samples, weights=(weights, None), n_jobs=n)[0].coupling for n in (1, 3))
    np.testing.assert_allclose(first.sum(axis=1), weights / weights.sum(), rtol=1e-4)
    assert (first != second).nnz == 0


def test_one_sample_is_the_usual_pair():
    x, _, samples = cells((200, SHIFTS[0]))
    assert (matched(x, samples)[0].coupling != matched(x, None)[0].coupling).nnz == 0


def test_samples_of_counts_mix_and_the_result_is_saved(tmp_path):
    query, reference = datasets.simulated_rna(500, 400, n_genes=500, n_types=4)
    rng, is_other = np.random.default_rng(0), np.arange(500) < 200
    kept = np.where(is_other[:, None], rng.choice([0.15, 1], 500), 1)
    query.X = sparse.csr_matrix(rng.binomial(query.X.toarray().astype(int), kept))
    query.obs["sample"], reference.obs["donor"] = np.where(is_other, "b", None), np.arange(400) % 2
    pp.mrec_prepare(query, reference)
    foreign = []
    for options in ({"correct": False}, {"batch_key": "donor"}, {"batch_key": ("sample", "donor")}):
        tl.mrec_align(query, reference, labels="cell_type", **options)
        near = KDTree(x := query.obsm["X_mrec"]).query(x, 11)[1][:, 1:]
        foreign.append((is_other[near] != is_other[:, None]).mean())
    # With counts, samples this unlike are also found without their column.
    assert foreign[0] < 0.1 < 0.3 < min(foreign[1:])
    query.obs["sample"] = query.obs["sample"].astype("category")
    query.write_h5ad(tmp_path / "query.h5ad")
    obs = anndata.read_h5ad(tmp_path / "query.h5ad").obs
    assert (obs["mrec_cell_type"].astype(str) == obs["cell_type"].astype(str)).mean() > 0.95


def test_samples_with_no_type_in_common_keep_their_own():
    query, reference = datasets.simulated_rna(400, 400, n_genes=500, n_types=4)
    query.obs["sample"] = query.obs["cell_type"].cat.codes // 2
    pp.mrec_prepare(query, reference)
    tl.mrec_align(query, reference, labels="cell_type", batch_key=("sample", None))
    assert (query.obs["mrec_cell_type"] == query.obs["cell_type"]).mean() > 0.95


def test_a_column_of_barcodes_is_not_taken_for_samples():
    query, reference = datasets.three_gaussians(120)
    query.obs["barcode"] = query.obs_names
    with pytest.raises(ValueError, match=r"query.obs\['barcode'\] has 60 values for 60 cells"):
        tl.mrec_align(query, reference, use_rep="X", mode="wasserstein", batch_key=("barcode", None))


@pytest.mark.parametrize(
    ("key", "mode", "message"),
    [
        (("sample", None), "gromov", "several samples needs features that link the sides"),
        (("smaple", None), "auto", "not in query.obs"),
    ],
)
def test_refusals_leave_the_query_as_it_was(key, mode, message):
    query, reference, genes = datasets.simulated_atac_rna(150, 150, n_peaks=3000, n_genes=400, n_types=3)
    query.obs["sample"] = np.arange(150) % 2
    pp.mrec_prepare(query, reference, genes=genes)
    with pytest.raises((ValueError, KeyError), match=message):
        tl.mrec_align(query, reference, labels="cell_type", batch_key=key, mode=mode)
    assert "X_mrec" not in query.obsm


def align_blood(real_pair, n_stimulated=None, seed=0):
    """Resting and stimulated blood, aligned as one query; its true labels; and each sample's means."""
    resting, reference, resting.obs = real_pair("batches/pbmc_3k_vs_kang")
    stimulated, _, stimulated.obs = real_pair("batches/pbmc_ifnb_13types")
    query = anndata.concat([resting, stimulated[:n_stimulated]], label="sample", index_unique="-")
    truth, query.obs = query.obs["cell_type"].astype(str), query.obs[["sample"]].copy()
    pp.mrec_prepare(query, reference, rng=seed)
    tl.mrec_align(query, reference, labels="cell_type", batch_key=("sample", None), rng=seed)
    obs = query.obs.assign(right=query.obs["mrec_cell_type"].astype(str) == truth)
    known = obs[truth.isin(reference.obs["cell_type"])]
    return query, truth, known.groupby("sample", observed=True)[["right", "mrec_cell_type_confidence"]].mean()


@pytest.fixture(scope="module")
def blood(real_pair):
    return align_blood(real_pair)


@pytest.mark.parametrize(("n_cells", "seed"), [(100, 0), (100, 4), (None, 2)])
def test_stimulated_cells_keep_their_types_on_any_seed(real_pair, n_cells, seed):
    assert align_blood(real_pair, n_cells, seed)[2]["right"].min() > 0.8


def test_the_start_that_serves_them_does_not_split_a_query_of_one_type(real_pair):
    query, reference, truth = real_pair("batches/pbmc_3k_vs_kang")
    query = query[(truth["cell_type"] == "NK").to_numpy()].copy()
    pp.mrec_prepare(query, reference)
    tl.mrec_align(query, reference, labels="cell_type")
    assert (query.obs["mrec_cell_type"] == "NK").mean() > 0.9


def test_resting_and_stimulated_blood_in_one_query(blood, data_folder):
    query, truth, means = blood
    assert means["right"].min() >= 0.89
    assert (means["mrec_cell_type_confidence"] - means["right"]).max() <= 0.07
    score = runpy.run_path(str(data_folder.parent / "scores.py"))["integration"]
    assert score(query.obsm["X_mrec"], query.obs["sample"], truth)[0] >= 0.8


@pytest.mark.xfail(strict=True, reason="The stimulated sample's confidence is 0.09 under its accuracy.")
def test_neither_sample_of_blood_is_doubted_too_much(blood):
    means = blood[2]
    assert (means["right"] - means["mrec_cell_type_confidence"]).max() <= 0.07
