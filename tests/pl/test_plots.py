import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData
from matplotlib.colors import to_rgba_array
from scipy.spatial import KDTree

from scmrec import datasets, pl, tl
from scmrec.pl._colors import label_colors

# As formulas, the second would not parse; matplotlib hides a legend's entry like the first.
NAMES = ["_first", r"$\nonsense$", "CD4/CD8 é"]
COLORS = ["#aa00aa", "#ffd700", "#008080"]


def aligned(mode="wasserstein", n_cells=240):
    query, reference = datasets.three_gaussians(n_cells)
    reference.obs["$^$"] = reference.obs["cell_type"].cat.rename_categories(NAMES)
    reference.uns["$^$_colors"] = COLORS
    tl.mrec_align(query, reference, labels="$^$", use_rep="X", mode=mode, metric="euclidean")
    return query, reference


@pytest.fixture
def pair():
    return aligned()


def texts(items):
    return [item.get_text() for item in items]


def test_lines_join_cells_to_their_best_matches_and_stars_are_weighted_means(pair):
    query, reference = pair
    for side in pair:
        side.obsm["X_plane"] = side.X
    ax = pl.mrec_matching(*pair, basis="plane", overlay=True, positions=True, show=False)
    lines, *_, stars = ax.collections
    ends = reference.X[query.obsm["mrec_coupling"].argmax(axis=1).A1]
    np.testing.assert_allclose(lines.get_segments(), np.stack([query.X, ends], axis=1))
    means = query.n_obs * query.obsm["mrec_coupling"] @ reference.X
    np.testing.assert_allclose(np.sort(stars.get_offsets().data, axis=0), np.sort(means, axis=0), atol=1e-4)


@pytest.mark.parametrize("mode", ["wasserstein", "gromov", "fused"])
@pytest.mark.parametrize("basis", [None, "phate"])
def test_a_sample_is_drawn_in_the_users_colours_after_any_mode(mode, basis):
    options = {"color": "$^$", "basis": basis, "max_cells": 50, "n_lines": 10, "positions": True}
    ax = pl.mrec_matching(*aligned(mode), **options, show=False)
    lines, reference, query, stars = ax.collections
    assert texts(ax.get_legend().get_texts()) == [*NAMES, "weighted position"]
    assert (len(lines.get_segments()), len(query.get_offsets())) == (10, 50)
    assert query.get_offsets()[:, 0].max() < reference.get_offsets()[:, 0].min()
    assert not np.ma.is_masked(stars.get_offsets())
    assert set(map(tuple, query.get_facecolors())) == set(map(tuple, to_rgba_array(COLORS)))


def test_the_querys_own_labels_are_not_shown_and_nothing_is_written(pair):
    query, reference = pair
    query.obs["cell_type"] = "secret"
    before = set(query.uns), set(reference.uns), list(query.obs)
    ax = pl.mrec_matching(query, reference, color="cell_type", show=False)
    assert texts(ax.get_legend().get_texts()) == ["A", "B", "C"]
    assert before == (set(query.uns), set(reference.uns), list(query.obs))


def test_numbers_get_a_colour_bar_and_a_query_is_placed_on_the_references_basis(pair):
    query, reference = pair
    reference.obsm["X_umap"], reference.obs["height"] = reference.X, reference.X[:, 1]
    for color in ("height", "mrec_novelty"):
        ax = pl.mrec_matching(query, reference, color=color, basis="umap", show=False)
        assert ax.figure.axes[1].get_ylabel() == color
    with pytest.raises(KeyError, match="Did you mean 'X_umap'"):
        pl.mrec_matching(query, reference, basis="umpa")


@pytest.mark.parametrize("basis", [None, "phate"])
def test_one_cell_a_side_can_be_drawn(basis):
    query, reference = aligned(n_cells=2)
    assert len(pl.mrec_matching(query, reference, basis=basis, show=False).collections[0].get_segments()) == 1


def test_ax_and_show_work_as_in_scanpy(pair, monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(True))
    for plot, sides in (
        (pl.mrec_matching, pair),
        (pl.mrec_transitions, pair),
        (pl.mrec_confidence, pair[:1]),
    ):
        ax = plt.subplots()[1]
        assert plot(*sides, ax=ax, show=False) is ax
        assert plot(*sides) is None
    sc.settings.autoshow = False
    try:
        assert pl.mrec_matching(*pair) is not None
    finally:
        sc.settings.autoshow = True
    assert len(shown) == 3


def test_the_heat_map_is_the_table(pair):
    ax = pl.mrec_transitions(*pair, groupby="$^$", show=False)
    np.testing.assert_array_equal(ax.images[0].get_array(), tl.mrec_transitions(*pair))
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == NAMES


def test_confidence_marks_each_labels_median(pair):
    query, _ = pair
    query.obs["mrec_$^$_confidence"] = np.linspace(0, 1, query.n_obs)
    ax = pl.mrec_confidence(query, show=False)
    medians = query.obs.groupby("mrec_$^$", observed=True)["mrec_$^$_confidence"].median()
    np.testing.assert_allclose(ax.collections[-1].get_offsets()[:, 0], medians)
    assert texts(ax.get_yticklabels()) == [f"{name} (40)" for name in NAMES]


def test_search_lines_are_means_over_repeats(pair):
    grid = {"n_clusters": [2, 8, -1], "epsilon": [0.01, 0.1], "repeats": 2}
    table = tl.mrec_search(*pair, grid=grid, use_rep="X", mode="wasserstein", balance=1, leaf_size=32)
    axes = pl.mrec_search(pair[0], show=False)
    means = table[table["epsilon"] == 0.01].groupby("n_clusters")["distortion"].mean().dropna()
    np.testing.assert_allclose(axes[0].containers[0][0].get_ydata().astype(float), means)
    assert texts(axes[-1].get_legend().get_texts()) == ["epsilon=0.01", "epsilon=0.1"]
    assert pl.mrec_search(table, x="epsilon", ax=plt.subplots()[1], show=False).get_xscale() == "log"


def test_default_colours_differ_and_a_palette_overrides_stored_ones():
    assert len(np.unique(label_colors(range(100), None), axis=0)) == 101
    colors = label_colors(NAMES, COLORS, {"_first": "red"})
    np.testing.assert_array_equal(colors[:3], to_rgba_array(["red", *COLORS[1:]]))
    np.testing.assert_array_equal(label_colors(NAMES, {"_first": "red"})[0], colors[0])


def test_the_references_umap_is_the_default_and_dots_have_one_size():
    query, reference = aligned(n_cells=4000)
    query = query[:100].copy()
    reference.obsm["X_umap"], query.obsm["X_umap"] = reference.X**2, np.zeros((100, 2))
    _, theirs, ours = pl.mrec_matching(query, reference, overlay=True, show=False).collections
    means = 2000 * query.obsm["mrec_coupling"] @ reference.obsm["X_umap"]
    for drawn, expected in ((theirs, reference.obsm["X_umap"]), (ours, means)):
        np.testing.assert_allclose(np.sort(drawn.get_offsets().data, 0), np.sort(expected, 0), rtol=1e-4)
    assert ours.get_sizes() == theirs.get_sizes() == 10


def test_without_a_umap_types_that_differ_off_the_main_axes_lie_apart():
    rng = np.random.default_rng(0)
    types = np.arange(480) % 12
    query, reference = (AnnData(8 * np.eye(12)[types] + rng.normal(size=(480, 12))) for _ in range(2))
    reference.obs["type"] = pd.Categorical(types)
    tl.mrec_align(query, reference, use_rep="X", mode="wasserstein", correct=False)
    dots = pl.mrec_matching(
        query, reference, color="type", positions=True, max_cells=300, show=False
    ).collections[1]
    nearest = KDTree(dots.get_offsets().data).query(dots.get_offsets().data, k=2)[1][:, 1]
    assert (dots.get_facecolors() == dots.get_facecolors()[nearest]).all(axis=1).mean() > 0.98


def test_the_default_heat_map_shows_a_cluster_that_the_labels_split():
    query, reference = datasets.three_gaussians(600)
    halves = np.random.default_rng(0).choice(["heads", "tails"], reference.n_obs)
    reference.obs["coin"] = pd.Categorical(halves)
    tl.mrec_align(query, reference, labels="coin", use_rep="X", mode="wasserstein", balance=1)
    assert np.diag(tl.mrec_transitions(query, reference)).min() > 0.9
    ax = pl.mrec_transitions(query, reference, show=False)
    assert ax.get_ylabel() == "query: k-means cluster"
    assert ax.images[0].get_array().max() < 0.8
    query.obs["leiden"] = query.obs["cell_type"]
    ax = pl.mrec_transitions(query, reference, show=False)
    assert (ax.get_ylabel(), sorted(texts(ax.get_yticklabels()))) == ("query: leiden", ["A", "B", "C"])


def test_scanpys_own_colour_names_are_read_and_unknown_ones_passed_over():
    colors = label_colors(NAMES, np.array(["gold2", "red", "lightgoldenrod1"]))
    np.testing.assert_array_equal(colors[:2], to_rgba_array(["#eec900", "red"]))
    np.testing.assert_array_equal(colors[2], label_colors(NAMES, None)[2])
    np.testing.assert_array_equal(label_colors(NAMES, None, ["gold2"])[2], colors[0])
