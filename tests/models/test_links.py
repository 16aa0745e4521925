"""Fused mode on linked features: simulated antibodies against RNA, with the troubles of real panels."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import KDTree

import scmrec
from scmrec import AlignmentWarning

N_TYPES, N_GENES, N_LINKS = 6, 400, 60
NAMES = pd.Index([f"Gene{i}" for i in range(N_GENES)])


def contrasts():
    """Log fold changes of pairs of related types."""
    rng = np.random.default_rng(0)
    lineages, own = (rng.normal(size=(n, N_GENES)) * (rng.random((n, N_GENES)) < 0.3) for n in (3, N_TYPES))
    return 1.6 * lineages.repeat(2, axis=0) + own


def cells(logs, sizes, depth, seed):
    rng = np.random.default_rng(seed)
    types = np.repeat(np.arange(N_TYPES), sizes)
    rates = np.exp(logs[types] + 0.3 * rng.standard_normal((len(types), logs.shape[1])))
    counts = rng.poisson(depth * rates / rates.sum(axis=1, keepdims=True)).astype(np.float32)
    obs = pd.DataFrame({"type": types.astype(str)}, [f"cell{seed}-{i}" for i in range(len(types))])
    return anndata.AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=NAMES[: logs.shape[1]]))


def rna(sizes=80, depth=1500, spread=1.8):
    return cells(np.random.default_rng(1).normal(0, spread, N_GENES) + contrasts(), sizes, depth, 2)


def protein(sizes=80, depth=2000, slopes=0.5, factors=0, seed=3):
    backgrounds = np.random.default_rng(4).normal(0, 0.4, N_LINKS)
    return cells(backgrounds + factors + slopes * contrasts()[:, :N_LINKS], sizes, depth, seed)


def align(query, reference, modality=("protein", "rna"), **options):
    """Whether each label is right, and its confidence."""
    scmrec.pp.mrec_prepare(query, reference, modality=modality)
    scmrec.tl.mrec_align(query, reference, labels="type", **options)
    right = query.obs["mrec_type"].astype(str).to_numpy() == query.obs["type"].to_numpy()
    return right, query.obs["mrec_type_confidence"].to_numpy()


def same_among_neighbours(points, marks):
    return np.mean(marks[KDTree(points).query(points, 16)[1][:, 1:]] == marks[:, None])


def test_a_query_of_one_type_is_placed_by_its_levels_or_doubted():
    results = np.mean([align(protein(200 * row), rna()) for row in np.eye(N_TYPES, dtype=int)], axis=2)
    is_right = results[:, 0] > 0.95
    assert is_right.sum() >= N_TYPES - 1
    assert np.median(results[is_right, 1]) > 0.7
    assert (results[~is_right, 1] < 0.55).all()


def test_anchors_settle_a_type_that_the_levels_cannot_place():
    query, reference = protein([0, 0, 200, 0, 0, 0], slopes=0), rna()
    with pytest.warns(AlignmentWarning) as caught:
        assert align(query, reference)[1].mean() < 0.3
    assert any("hardly bear the match out" in str(each.message) for each in caught)
    query.obs["known"] = query.obs["type"].where(np.arange(200) < 4)
    with warnings.catch_warnings(action="ignore", category=AlignmentWarning):
        assert align(query, reference, anchors="known")[0].mean() > 0.95
    assert not any("hardly bear" in doubt for doubt in query.uns["mrec"]["doubts"])


def test_a_query_of_one_lineage_is_not_spread_over_the_others():
    assert align(protein([0, 0, 150, 50, 0, 0]), rna())[0].mean() > 0.95


def test_links_of_the_wrong_sign_are_turned_round():
    slopes = np.where(np.arange(N_LINKS) % 4, 0.5, -0.5)
    right, confidence = align(protein(slopes=slopes), rna())
    assert right.mean() > 0.95
    assert confidence.mean() > 0.945


def test_a_lineage_that_the_reference_lacks_is_doubted_and_displaces_none():
    query = protein([100, 0, 80, 80, 80, 80])
    right, confidence = align(query, rna([0, 0, 80, 80, 80, 80]))
    assert right[100:].mean() > 0.95
    assert query.obs["mrec_agreement"][:100].mean() < 0.7 < query.obs["mrec_agreement"][100:].quantile(0.1)
    assert confidence[:100].mean() < 0.6
    assert query.obs["mrec_novelty"][:100].median() > query.obs["mrec_novelty"][100:].quantile(0.95)


@pytest.mark.filterwarnings("ignore:The match is unstable")
def test_the_confidence_is_a_probability_for_fine_and_for_coarse_labels():
    query, reference = protein(300, depth=25), rna()
    right, confidence = align(query, reference, probabilities=True)
    assert 0.5 < right.mean() < 0.85
    assert abs(confidence.mean() - right.mean()) < 0.08
    assert np.mean(query.obsm["mrec_type_probabilities"].max(axis=1) > 0.99) < 0.1
    for side in (query, reference):
        side.obs["lineage"] = (side.obs["type"].astype(int) // 2).astype(str)
    scmrec.tl.mrec_transfer(query, reference, obs="lineage")
    is_right = query.obs["mrec_lineage"].astype(str) == query.obs["lineage"]
    assert is_right.mean() > right.mean() + 0.05
    assert abs(query.obs["mrec_lineage_confidence"].mean() - is_right.mean()) < 0.1


def test_the_joint_space_mixes_the_sides_and_does_not_draw_the_labels():
    query, reference = protein(150), rna(150)
    types, halves = reference.obs["type"].to_numpy(str), np.random.default_rng(0).integers(2, size=900)
    reference.obs["type"] = np.char.add(types, halves.astype(str))
    align(query, reference)
    both = np.vstack([query.obsm["X_mrec"], reference.obsm["X_mrec"]])
    assert same_among_neighbours(reference.obsm["X_mrec"], halves) < 0.55
    assert same_among_neighbours(both, np.repeat([0, 1], 900)) < 0.65
    assert same_among_neighbours(both, np.r_[query.obs["type"].to_numpy(str), types]) > 0.95


def test_the_joint_space_keeps_a_state_that_only_the_query_shows():
    state = np.random.default_rng(5).normal(0, 0.4, N_LINKS)
    query = anndata.concat([protein(50, factors=state), protein(50, factors=-state, seed=6)])
    align(query, rna())
    assert same_among_neighbours(query.obsm["X_mrec"], np.repeat([0, 1], 300)) > 0.7


def test_samples_of_the_query_are_corrected_and_land_together():
    effect = np.random.default_rng(5).normal(0, 0.6, N_LINKS)
    query = anndata.concat([protein(60), protein([30, 90] * 3, factors=effect, seed=6)], label="sample")
    samples = query.obs["sample"].to_numpy()
    align(query, reference := rna())
    apart = same_among_neighbours(query.obsm["X_mrec"], samples)
    assert align(query, reference, batch_key=("sample", None))[0].mean() > 0.95
    assert same_among_neighbours(query.obsm["X_mrec"], samples) < 0.7 < apart


@pytest.mark.parametrize("width", [20, 150])
def test_a_corrected_sample_stays_comparable_to_the_reference(width):
    rng = np.random.default_rng(0)
    types, samples = rng.integers(4, size=(2, 400)), (np.arange(400) >= 240).astype(int)
    own, shared = (3 * rng.normal(size=(4, n))[types] + rng.normal(size=(2, 400, n)) for n in (width, 10))
    shared[0] += np.outer(samples, 8 * rng.normal(size=10))

    def accuracy(batches):
        options = {"mode": "fused", "shared": tuple(shared), "alpha": 0, "batches": (batches, None)}
        return np.mean(types[1][scmrec.match(*own, **options).mapping] == types[0])

    assert accuracy(None) < 0.9 < 0.95 < accuracy(samples)


@pytest.mark.parametrize("modality", ["auto", ("atac", "rna")])
def test_gene_activity_is_not_taken_for_rna(modality):
    activity = cells(np.random.default_rng(4).normal(0, 0.7, N_GENES) + 0.4 * contrasts(), 80, 600, 3)
    assert align(activity, rna(), modality)[0].mean() > 0.95
    assert activity.uns["mrec_prepared"]["query_modality"] == "activity"


@pytest.mark.parametrize("is_query", [True, False])
def test_methylation_falls_as_expression_rises(is_query):
    methylation = rna()
    levels = np.log1p(methylation.X.toarray())
    methylation.X = np.clip(0.8 - 0.1 * levels + np.random.default_rng(0).normal(0, 0.05, levels.shape), 0, 1)
    sides = methylation, cells(np.random.default_rng(1).normal(0, 1.8, N_GENES) + contrasts(), 60, 1500, 7)
    assert align(*sides[:: 1 if is_query else -1], "auto")[0].mean() > 0.95
    assert methylation.uns["mrec_prepared"]["link_sign"] == -1


def test_a_constant_feature_is_no_link():
    query, reference = protein(depth=100), rna()
    scmrec.pp.mrec_prepare(query, reference, modality=("protein", "rna"))
    own, shared, features = (
        tuple(side.obsm[key] for side in (query, reference))
        for key in ("mrec_prepared", "mrec_linked", "mrec_prepared_counts")
    )
    padded = tuple(sparse.hstack([each, np.full((480, 9), 7.3)], "csr") for each in features)
    first, second = (
        scmrec.match(*own, mode="fused", shared=shared, counts=each, quiet=True)
        for each in (features, padded)
    )
    assert abs(first.coupling - second.coupling).sum() < 1e-4


def test_two_even_rna_sides_stay_rna():
    query = rna(spread=0.5)
    scmrec.pp.mrec_prepare(query, rna(60, spread=0.5))
    assert query.uns["mrec_prepared"]["mode"] == "wasserstein"


def test_a_handful_of_links_is_checked_too():
    assert align(cells(contrasts()[:, :10], 80, 2000, 3), rna(depth=20_000))[1].mean() > 0.5
    shifted = cells(np.roll(contrasts()[:, :10], 3, axis=1), 80, 2000, 3)
    with pytest.warns(AlignmentWarning) as caught:
        align(shifted, rna(depth=20_000))
    assert "no better than shuffled" in str(caught[0].message)


def test_places_stay_in_their_group_against_another_studys_rna(real_pair):
    query, _, truth = real_pair("modalities/pbmc_teaseq")
    reference = real_pair("batches/pbmc_ifnb_13types")[1]
    scmrec.pp.mrec_prepare(query, reference)
    scmrec.tl.mrec_align(query, reference, labels="cell_type")
    is_called, is_monocyte = (
        side.str.contains("Mono") for side in (query.obs["mrec_cell_type"], truth["cell_type"])
    )
    assert np.mean(is_called == is_monocyte) > 0.98


def test_one_shallow_anchor_of_each_type_does_no_harm(real_pair, data_folder):
    query, reference, truth = real_pair("modalities/snare_cortex")
    query, types = query[::2].copy(), truth["cell_type"][::2]
    query.obs["known"] = types.groupby(types, observed=True).head(1)
    scmrec.pp.mrec_prepare(query, reference, genes=data_folder / "annotation" / "genes_mm10.tsv.gz")
    scmrec.tl.mrec_align(query, reference, labels="cell_type", anchors="known")
    assert np.mean(query.obs["mrec_cell_type"].astype(str) == types.astype(str)) > 0.57


@pytest.mark.filterwarnings("ignore::scmrec.AlignmentWarning")
@pytest.mark.parametrize(
    ("name", "in_query", "not_in_reference", "least"),
    [
        ("pbmc_teaseq", "^T.CD8|NK", "^$", 0.7),
        ("pbmc_teaseq", "^Mono", "^$", 0.9),
        ("pbmc_teaseq", "", "^Mono", 0.75),
        ("pbmc_adt189", "", "^$", 0.84),
        ("scicar_a549", "", "^$", 0.52),
    ],
)
def test_real_samples_are_as_right_as_they_say(
    real_pair, data_folder, name, in_query, not_in_reference, least
):
    query, reference, truth = real_pair(f"modalities/{name}")
    reference = reference[~reference.obs["cell_type"].str.contains(not_in_reference)].copy()
    types = truth["cell_type"].astype(str)
    query, types = query[kept := types.str.contains(in_query).to_numpy()].copy(), types[kept]
    genes = data_folder / "annotation" / "genes_hg19.tsv.gz" if name == "scicar_a549" else None
    scmrec.pp.mrec_prepare(query, reference, genes=genes)
    scmrec.tl.mrec_align(query, reference, labels="cell_type")
    scored = query.obs[types.isin(reference.obs["cell_type"])]
    right = np.mean(scored["mrec_cell_type"].astype(str) == types[scored.index])
    assert right >= least
    assert abs(scored["mrec_cell_type_confidence"].mean() - right) <= 0.15
