import anndata
import numpy as np
import pandas as pd
import pytest

from scmrec import datasets, tl

GROMOV = {"use_rep": "X", "mode": "gromov", "metric": "euclidean"}
WASSERSTEIN = {"use_rep": "X", "mode": "wasserstein"}


def broken(problem):
    raise RuntimeError("out of luck")


def test_stores_the_least_distorted_run_which_align_reproduces():
    query, reference = datasets.three_gaussians(300)
    grid = {"partitioner": ["kmeans", "voronoi"], "n_clusters": [6, 12], "repeats": 2}
    table = tl.mrec_search(query, reference, grid=grid, labels="cell_type", truth="cell_type", **GROMOV)
    assert len(table.drop_duplicates(["partitioner", "n_clusters", "seed"])) == len(table) == 8
    (best,) = table[table["best"]].itertuples()
    assert best.distortion == table["distortion"].min() == query.uns["mrec"]["distortion"]
    assert best.accuracy == np.mean(query.obs["mrec_cell_type"] == query.obs["cell_type"])
    again = {"partitioner": best.partitioner, "n_clusters": best.n_clusters, "rng": best.seed}
    tl.mrec_align(query, reference, labels="cell_type", key_added="again", **again, **GROMOV)
    assert (query.obsm["again_coupling"] != query.obsm["mrec_coupling"]).nnz == 0


def test_a_collapsed_plan_is_not_ranked_against_a_coupling():
    query, reference = datasets.three_gaussians(300)
    options = {"correct": False, "matcher": "exact"}
    table = tl.mrec_search(query, reference, grid={"balance": [1, 0]}, **options, **WASSERSTEIN)
    assert table["distortion"][1] < table["distortion"][0]
    assert (list(table["rank"]), list(table["best"])) == ([1, 1], [True, False])


def test_repeats_are_scored_on_the_same_sample_of_pairs():
    # Every seed gets the same plan, on too many cells for an exact sum: only the sample could differ.
    options = {"matcher": lambda problem: np.diag(problem.a), "recursive": False, "repeats": 2}
    table = tl.mrec_search(*datasets.three_gaussians(1600), grid={}, **options, **GROMOV)
    assert table["distortion"][0] == table["distortion"][1]


def test_a_failed_run_is_a_row_and_the_table_can_be_saved(tmp_path):
    query, reference = datasets.three_gaussians(200)
    grid = {"matcher": [broken, "exact"], "n_clusters": ["auto", 4, -1]}
    table = tl.mrec_search(query, reference, grid=grid, balance=1, **WASSERSTEIN)
    assert list(table["distortion"].notna()) == [False, False, False, True, True, False]
    assert table["error"][0] == "RuntimeError: out of luck"
    assert "out of range" in table["error"][5]
    query.write_h5ad(tmp_path / "query.h5ad")
    stored = anndata.read_h5ad(tmp_path / "query.h5ad").uns["mrec"]["search"]
    pd.testing.assert_frame_equal(stored.astype(str), table.astype(str), check_column_type=False)


def test_threads_do_not_change_the_table():
    pair = datasets.three_gaussians(200)
    one, two = (tl.mrec_search(*pair, n_jobs=n, **GROMOV).drop(columns="seconds") for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"grid": {"n_cluster": [4]}}, "Did you mean 'n_clusters'"),
        ({"grid": {"epsilon": []}}, "one or more values"),
        ({"grid": {"epsilon": [1]}, "epsilon": 2}, "one or more values"),
        ({"truth": "cell_type"}, "labels="),
        ({"matcher": broken, "balance": 1}, "Every run.*out of luck"),
    ],
)
def test_refusals_leave_the_query_as_it_was(options, cause):
    query, reference = datasets.three_gaussians(60)
    with pytest.raises(ValueError, match=cause):
        tl.mrec_search(query, reference, **options, **WASSERSTEIN)
    assert not query.uns
    assert not query.obsm
