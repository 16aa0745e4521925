"""The table and the plots of a query of several samples."""

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba_array

from scmrec import datasets, pl, tl
from scmrec.pl._colors import MISSING

# As formulas, these would not parse.
SAMPLE, LABEL = r"$\day$", "$^$/type"
COLORS = ["#aa00aa", "#ffd700", "#008080"]


@pytest.fixture
def query():
    query, reference = datasets.three_gaussians(480)
    reference.obs[LABEL] = reference.obs["cell_type"].cat.rename_categories(["_first", r"$\no$", "c"])
    reference.uns[f"{LABEL}_colors"] = COLORS
    query.obs[SAMPLE] = [r"$\a$"] * 120 + ["b"] * 100 + [None] * 20
    tl.mrec_align(query, reference, labels=LABEL, use_rep="X", mode="wasserstein", batch_key=(SAMPLE, None))
    query.obs["mrec_$^$_type_confidence"] = np.linspace(0, 1, 240)
    return query


def texts(items):
    return [item.get_text() for item in items]


def test_the_table_counts_each_sample_s_labels_and_its_doubtful_cells(query):
    table = tl.mrec_composition(query, min_confidence=0.25, normalize=False)
    sure = query.obs.iloc[60:]
    expected = pd.crosstab(sure[SAMPLE].fillna("(no sample)"), sure["mrec_$^$_type"])
    np.testing.assert_array_equal(table.loc[expected.index, list(expected.columns)], expected)
    assert table["(unassigned)"].to_dict() == {r"$\a$": 60, "b": 0, "(no sample)": 0}
    shares = tl.mrec_composition(query, min_confidence=0.25)
    np.testing.assert_allclose(shares, table.div([120, 100, 20], axis=0))


def test_concatenated_queries_need_no_record(query):
    both = anndata.concat({"x": query[:40], "y": query[40:]}, label="run")
    assert tl.mrec_composition(both, sample_key="run", normalize=False).sum(axis=1).tolist() == [40, 200]
    assert list(tl.mrec_composition(both).index) == ["all cells"]
    assert texts(pl.mrec_novelty(both, sample_key="run", show=False).get_legend().get_texts()) == ["x", "y"]


def test_the_bars_are_the_table_in_the_reference_s_colours(query):
    ax, table = (
        pl.mrec_composition(query, min_confidence=0.25, show=False),
        tl.mrec_composition(query, min_confidence=0.25),
    )
    (bars,), (rows, columns) = ax.collections, np.nonzero(table.to_numpy())
    boxes = [path.get_extents() for path in bars.get_paths()]
    np.testing.assert_allclose([box.x1 for box in boxes], table.cumsum(axis=1).to_numpy()[rows, columns])
    np.testing.assert_allclose([box.width for box in boxes], table.to_numpy()[rows, columns])
    np.testing.assert_allclose(bars.get_facecolors(), to_rgba_array([*COLORS, MISSING])[columns])
    assert texts(ax.get_yticklabels())[0] == r"$\a$ (120; 50%)"
    assert texts(ax.get_legend().get_texts()) == ["_first", r"$\no$", "c", "unassigned"]


def test_novel_groups_come_first_and_small_ones_are_drawn_whole(query):
    query.obs["cluster"] = np.where(np.arange(240) < 230, "usual", "new")
    query.obs["mrec_novelty"] = np.r_[np.nan, np.full(231, 0.01), np.full(8, 5.0)]
    ax = pl.mrec_novelty(query, groupby="cluster", max_cells=40, show=False)
    assert texts(ax.get_yticklabels()) == ["new (10; 80%)", "usual (229; 0%)"]
    scores, heights = ax.collections[0].get_offsets().T
    assert sorted(scores[heights < 0.5]) == [0.01] * 2 + [5] * 8
    assert len(scores) < 60


def test_five_hundred_samples_fit_a_page():
    obs = pd.DataFrame(
        {"sample": np.arange(1000) // 2, "mrec_t": "a", "mrec_t_confidence": 1.0, "mrec_novelty": 0.0}
    )
    cells = anndata.AnnData(obs=obs.rename(index=str))
    bars, dots = (
        plot(cells, sample_key="sample", show=False) for plot in (pl.mrec_composition, pl.mrec_novelty)
    )
    assert (len(bars.collections[0].get_paths()), len(bars.get_yticks())) == (500, 250)
    assert texts(dots.get_legend().get_texts())[-1] == "and 442 more"
    plt.close("all")


@pytest.mark.parametrize("call", [tl.mrec_composition, pl.mrec_composition, pl.mrec_novelty])
def test_what_is_missing_is_named(query, call):
    with pytest.raises(KeyError, match=r"'smaple' is not in query.obs"):
        call(query, sample_key="smaple")
    with pytest.raises(KeyError, match=r"Run scmrec.tl.mrec_align"):
        call(datasets.three_gaussians(30)[0])


def test_samples_keep_their_colours_beside_unused_and_missing_ones(query):
    query.obs["run"] = pd.Categorical(["b", "c", None] * 80, categories=["a", "b", "c"])
    query.uns["run_colors"] = COLORS
    drawn = pl.mrec_novelty(query, sample_key="run", show=False).collections[0].get_facecolors()
    assert [(drawn == color).all(axis=1).sum() for color in to_rgba_array(COLORS)] == [0, 80, 80]


def test_a_label_may_be_named_as_the_query_has_it(query):
    pd.testing.assert_frame_equal(
        tl.mrec_composition(query, labels="mrec_$^$_type"), tl.mrec_composition(query)
    )
