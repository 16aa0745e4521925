"""The compiled loops, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from scmrec._linalg import distance_table, product, with_norms
from scmrec._rows import column_moments, group_sums, row_sums
from scmrec._select import column_least, row_least
from scmrec.geometry._geodesics import _shortest_paths


def some_sparse(n, m):
    rng = np.random.default_rng(0)
    return sparse.csr_array(rng.random((n, m), np.float32) * (rng.random((n, m)) < rng.random((n, 1)) ** 3))


@pytest.mark.parametrize("order", ["random", "rising", "falling"])
@pytest.mark.parametrize("n_values", [1, 3, 10**6])
@pytest.mark.parametrize(("width", "k"), [(1, 5), (30, 30), (64, 1), (65, 39), (700, 16), (3000, 200)])
def test_row_least_is_the_head_of_a_stable_sort(width, k, n_values, order):
    scores = np.random.default_rng(0).integers(n_values, size=(20, width)).astype(np.float32) - 1
    scores[3, ::2] = np.inf
    scores = {"random": scores, "rising": np.sort(scores), "falling": np.sort(scores)[:, ::-1]}[order]

    columns, values = row_least(scores, k)

    np.testing.assert_array_equal(columns, np.sort(np.argsort(scores, kind="stable")[:, :k]))
    np.testing.assert_array_equal(values, np.take_along_axis(scores, columns, 1))


def test_column_least_is_argmin():
    scores = np.random.default_rng(0).integers(9, size=(12, 333)).astype(np.float32)

    np.testing.assert_array_equal(column_least(scores), (scores.argmin(axis=0), scores.min(axis=0)))


@pytest.mark.parametrize("width", [0, 1, 64, 150])
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_sparse_products_are_scipys(form, width):
    rows, columns = some_sparse(40, 90).asformat(form), np.random.default_rng(1).random((90, width))

    np.testing.assert_allclose(product(rows, columns), rows @ columns, rtol=1e-5)


def test_sums_over_sparse_rows_are_numpys():
    rows, members, weights = some_sparse(40, 90), np.arange(40) % 4 - 1, np.linspace(0, 1, 90)
    dense = rows.toarray().astype(np.float64)

    np.testing.assert_allclose(row_sums(rows, weights), dense @ weights, rtol=1e-5)
    np.testing.assert_allclose(column_moments(rows), np.sum([dense > 0, dense, dense**2], axis=1))
    np.testing.assert_allclose(group_sums(rows, members, 4), (members == np.arange(4)[:, None]) @ dense)


def test_one_product_gives_squared_distances():
    x, y = np.random.default_rng(0).normal(1000, 1, (2, 30, 7)).astype(np.float32)

    found = distance_table(x, x[0]) @ with_norms(y, x[0]).T

    np.testing.assert_allclose(found, np.square(x[:, None] - y).sum(axis=2), rtol=1e-4)


def test_shortest_paths_are_dijkstras():
    graph = some_sparse(200, 200)
    graph, sources = graph.maximum(graph.T).tocsr(), list(range(0, 200, 7))

    np.testing.assert_allclose(_shortest_paths(graph, sources), dijkstra(graph, indices=sources), rtol=1e-5)
