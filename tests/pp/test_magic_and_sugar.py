import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from scmrec import pp
from scmrec.datasets import branching_tree


def test_magic_equals_a_dense_computation():
    tree = branching_tree(150, n_features=20)
    distances = cdist(tree.X, tree.X)
    ranked = np.sort(distances)
    directed = np.exp(-distances / ranked[:, 5:6]) * (distances <= ranked[:, 15:16])
    kernel = directed + directed.T
    pp.magic(tree)
    expected = np.linalg.matrix_power(kernel / kernel.sum(axis=1, keepdims=True), 3) @ tree.X
    np.testing.assert_allclose(tree.layers["magic"], expected, atol=1e-4)
    pp.magic(tree, var_names=["7", "2"])
    np.testing.assert_allclose(tree.obsm["magic"][["2", "7"]], expected[:, [2, 7]], atol=1e-4)


def test_magic_recovers_the_rates_behind_counts():
    rates = np.exp(branching_tree(400, n_branches=3).layers["noise_free"] / 5)
    cells = anndata.AnnData(sparse.csr_matrix(np.random.default_rng(0).poisson(rates)))
    pp.magic(cells)
    assert np.abs(cells.layers["magic"] - rates).mean() < 0.4 * np.abs(cells.X - rates).mean()


def test_dense_results_that_cannot_fit_are_refused_with_their_size(monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda _: 2**14)
    with pytest.raises(MemoryError, match=r"10,000 cells by 5,000 features needs 0\.2 GB.*var_names="):
        pp.magic(anndata.AnnData(sparse.csr_matrix((10_000, 5000))))
    cells = anndata.AnnData(sparse.csr_matrix((50, 50)))
    with pytest.raises(MemoryError, match=r"200,000\.0 GB.*n_cells="):
        pp.sugar(cells, n_cells=10**12)


def test_magic_names_a_missing_gene():
    cells = anndata.AnnData(np.eye(2), var=pd.DataFrame(index=["VIM", "CDH1"]))
    with pytest.raises(KeyError, match="Did you mean 'CDH1'"):
        pp.magic(cells, var_names=["VIM", "Cdh1"])


@pytest.fixture(scope="module")
def circle():
    rng = np.random.default_rng(0)
    angles = rng.vonmises(0, 1.5, 400)
    return anndata.AnnData(np.c_[np.cos(angles), np.sin(angles)] + 0.03 * rng.normal(size=(400, 2)))


def unevenness(points):
    degrees = np.exp(-cdist(points, points, "sqeuclidean") / (2 * 0.15**2)).sum(axis=1)
    return np.var(degrees / degrees.mean())


def test_sugar_evens_out_a_circle_and_stays_on_it(circle):
    filled = pp.sugar(circle)
    new = filled.X[filled.obs["generated"]]
    np.testing.assert_array_equal(filled.X[:400], circle.X)
    assert unevenness(filled.X) < unevenness(circle.X) / 4
    assert np.sqrt(np.mean((np.linalg.norm(new, axis=1) - 1) ** 2)) < 0.03
    assert np.median(cdist(new, circle.X).min(axis=1)) > 0.005


@pytest.mark.parametrize("levels", ["even", "midpoint"])
def test_sugar_generates_as_many_as_asked_where_cells_are_few(circle, levels):
    filled = pp.sugar(circle, n_cells=200, levels=levels)
    new = filled[filled.obs["generated"]]
    assert len(new) == 200
    assert np.mean(new.X[:, 0] < 0) > 1.5 * np.mean(circle.X[:, 0] < 0)
    assert np.median(np.linalg.norm(new.X - circle[new.obs["generated_from"].astype(str)].X, axis=1)) < 0.1


def test_sugar_does_not_grow_a_population_around_an_outlier(circle):
    filled = pp.sugar(anndata.AnnData(np.r_[circle.X, [[50.0, 50.0]]]))
    assert np.mean(np.linalg.norm(filled.X[401:], axis=1) > 2) < 0.005


def test_sugar_keeps_the_mark_of_an_earlier_run(circle):
    with pytest.raises(ValueError, match="'generated'"):
        pp.sugar(pp.sugar(circle, n_cells=3))
