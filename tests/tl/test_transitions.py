import numpy as np
import pandas as pd
import pytest

from scmrec import datasets, tl


@pytest.fixture
def pair():
    query, reference = datasets.three_gaussians(300)
    tl.mrec_align(query, reference, labels="cell_type", use_rep="X", mode="wasserstein")
    return query, reference


def test_the_table_sums_the_dense_coupling(pair):
    query, reference = pair
    query.obs["cluster"] = np.arange(150) % 4
    reference.obs["side"] = np.where(reference.X[:, 0] > 0, "right", None)
    dense = pd.DataFrame(query.obsm["mrec_coupling"].toarray())
    by_rows = dense.groupby(query.obs["cluster"].to_numpy()).sum().to_numpy()
    expected = np.column_stack(
        [by_rows[:, mask].sum(1) for mask in (reference.X[:, 0] > 0, reference.X[:, 0] <= 0)]
    )
    for normalize, axis in ((None, None), ("query", 1), ("reference", 0)):
        table = tl.mrec_transitions(query, reference, groupby=("cluster", "side"), normalize=normalize)
        np.testing.assert_allclose(table, expected / expected.sum(axis=axis, keepdims=True), rtol=1e-5)
    assert (list(table.index), list(table.columns)) == ([0, 1, 2, 3], ["right", "(no label)"])


def test_by_default_the_transferred_label_faces_its_source_in_any_order_of_cells(pair):
    query, reference = pair
    table = tl.mrec_transitions(query[:60], reference[::-1])
    assert (table.index.name, table.columns.name) == ("mrec_cell_type", "cell_type")
    np.testing.assert_allclose(table, np.eye(3), atol=1e-3)
