"""What each diffusion method is for, against an independent answer."""

from itertools import combinations

import anndata
import numpy as np
import ot
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

from scmrec import tl
from scmrec.datasets import branching_tree


def nearest_agrees(query, query_labels, reference=None, reference_labels=None):
    distances = cdist(query, query if reference is None else reference)
    if reference is None:
        np.fill_diagonal(distances, np.inf)
        reference_labels = query_labels
    return np.mean(np.asarray(reference_labels)[distances.argmin(axis=1)] == np.asarray(query_labels))


@pytest.mark.parametrize("n_landmarks", [150, 1000])
def test_phate_keeps_a_tree(n_landmarks):
    tree = branching_tree(500, n_branches=4, noise=2)
    tl.phate(tree, n_landmarks=n_landmarks)
    layout = tree.obsm["X_phate"]
    assert spearmanr(pdist(layout), pdist(tree.obsm["travelled"], "cityblock"))[0] > 0.85
    assert nearest_agrees(layout, tree.obs["branch"]) > 0.9


def test_phemd_equals_pot_and_orders_samples_along_a_bend():
    rng = np.random.default_rng(0)
    samples = np.repeat(np.arange(8), 150)
    angles = 0.6 * samples + rng.uniform(0, 1, len(samples))
    obs = pd.DataFrame({"sample": samples, "dose": samples / 2, "angle": angles}).rename(index=str)
    found = tl.phemd(anndata.AnnData(np.c_[np.cos(angles), np.sin(angles)], obs=obs), sample_key="sample")
    distances = found.obsp["distances"]
    expected = [[ot.emd2(a, b, found.varp["distances"]) for b in found.X] for a in found.X]
    np.testing.assert_allclose(distances, expected, atol=1e-12)
    # The first and the last sample are twice as far apart along the arc as in space.
    np.testing.assert_allclose(distances[0], 0.6 * np.arange(8), atol=0.15)
    assert abs(spearmanr(found.obsm["X_phemd"][:, 0], np.arange(8))[0]) > 0.95
    assert list(found.obs.columns) == ["sample", "dose", "n_cells"]
    np.testing.assert_allclose(found.X, pd.crosstab(samples, found.uns["phemd"]["states"], normalize="index"))


def test_phemd_takes_the_users_states():
    obs = pd.DataFrame({"sample": list("aabb"), "type": list("TTTB")}, index=list("wxyz"))
    cells = anndata.AnnData(np.array([[0.0], [0.0], [0.0], [4.0]]), obs=obs)
    found = tl.phemd(cells, sample_key="sample", state_key="type")
    assert found.to_df().to_dict("list") == {"B": [0, 0.5], "T": [1, 0.5]}
    assert found.obsp["distances"][0, 1] == pytest.approx(2)


def test_phemd_separates_stimulated_samples(data_folder):
    found = tl.phemd(anndata.read_h5ad(data_folder / "single/cytof_bcrxl/data.h5ad"), sample_key="sample")
    first = pd.Series(found.obsm["X_phemd"][:, 0]).groupby(found.obs["condition"].to_numpy())
    assert first.min().max() > first.max().min()


def test_harmonic_alignment_undoes_scrambled_features():
    rng, tree = np.random.default_rng(0), branching_tree(1000, n_branches=6, noise=2)
    query, reference = tree[:400].copy(), tree[400:, ::-1].copy()
    query.X[:, :75] = query.X[:, :75] @ np.linalg.qr(rng.normal(size=(75, 75)))[0]
    labels = query.obs["branch"], reference.obs["branch"]
    tl.harmonic_align(query, reference)
    assert nearest_agrees(query.X, labels[0], reference.X[:, ::-1], labels[1]) < 0.6
    assert nearest_agrees(query.obsm["X_harmonic"], labels[0], reference.obsm["X_harmonic"], labels[1]) > 0.9


def test_harmonic_alignment_needs_shared_features():
    query, reference = branching_tree(20), branching_tree(20, n_features=7)
    reference.var_names = list("abcdefg")
    with pytest.raises(ValueError, match="share 0 features"):
        tl.harmonic_align(query, reference)
    with pytest.raises(ValueError, match="10 columns in the query and 7"):
        tl.harmonic_align(query, reference, use_rep=("travelled", "X"))
    assert "X_harmonic" not in query.obsm


def random_graph(rng, chances):
    upper = np.triu(rng.random(chances.shape) < chances, 1)
    return (upper | upper.T).astype(float)


def test_scattering_equals_a_dense_computation_in_any_vertex_order():
    rng = np.random.default_rng(0)
    adjacency, signals = random_graph(rng, np.full((20, 20), 0.4)), rng.normal(size=(20, 2))
    lazy, power = (np.eye(20) + adjacency / adjacency.sum(axis=0)) / 2, np.linalg.matrix_power
    wavelets = [power(lazy, t) - power(lazy, 2 * t) for t in (1, 2, 4, 8)]
    expected = [
        np.mean(output**q)
        for x in signals.T
        for output in (
            x,
            *(abs(w @ x) for w in wavelets),
            *(abs(v @ abs(w @ x)) for w, v in combinations(wavelets, 2)),
        )
        for q in (1, 2, 3, 4)
    ]
    np.testing.assert_allclose(tl.graph_scattering(adjacency, signals), expected)
    order = rng.permutation(20)
    shuffled = sparse.coo_matrix(adjacency[order][:, order])
    np.testing.assert_allclose(tl.graph_scattering(shuffled, signals[order]), expected)


def test_scattering_of_lone_vertices_has_only_order_zero():
    moments = tl.graph_scattering(np.zeros((2, 2)), [1, 3], n_moments=2)
    assert moments.tolist() == [2, 5] + [0] * 20


@pytest.mark.parametrize(
    ("adjacency", "signals", "message"),
    [
        (np.ones((2, 3)), [1, 2], "square"),
        (-np.ones((2, 2)), [1, 2], "negative"),
        (np.ones((2, 2)), [1, 2, 3], "each of the 2 vertices"),
        (np.ones((2, 2)), [1, np.nan], "NaN"),
    ],
)
def test_scattering_refuses_what_is_no_graph(adjacency, signals, message):
    with pytest.raises(ValueError, match=message):
        tl.graph_scattering(adjacency, signals)


def test_scattering_tells_lines_from_sheets_with_the_same_marginals():
    rng = np.random.default_rng(0)
    points = rng.random((12, 200, 2))
    points[:6, :, 1] = points[:6, :, 0]
    obs = pd.DataFrame({"sample": np.repeat(np.arange(12), 200)}).rename(index=str)
    cells = anndata.AnnData(points.reshape(-1, 2), obs=obs)
    found = tl.scattering(cells, sample_key="sample")
    np.testing.assert_allclose(found[:, "1_0_0_q2"].X[:, 0], (points[..., 1] ** 2).mean(axis=1))
    assert nearest_agrees(np.log(found[:, found.var["order"] > 0].X), np.arange(12) < 6) == 1
    shuffled = tl.scattering(cells[rng.permutation(len(cells))], sample_key="sample")
    np.testing.assert_allclose(shuffled.X, found.X, rtol=1e-3, atol=1e-9)
