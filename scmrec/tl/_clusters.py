"""Clusters of the query that owe nothing to the transferred labels."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._blocks import workers
from scmrec._read import read_column
from scmrec.graph import kmeans

_USUAL_COLUMNS = ("leiden", "louvain", "seurat_clusters")
# Half as many clusters again as labels, so that a cluster seldom spans two types by necessity.
_CLUSTERS_A_LABEL, _FEWEST, _MOST = 1.5, 6, 60
_CELLS_A_CLUSTER = 10


def own_clusters(query: AnnData, n_labels: int, key: str) -> Any:
    """The user's clustering, or k-means of the coordinates that went into the alignment."""
    for name in _USUAL_COLUMNS:
        if name in query.obs:
            return read_column(query, "query", name)
    points = _own_coordinates(query, key)
    usable = np.isfinite(points).all(axis=1)
    wanted = int(np.clip(_CLUSTERS_A_LABEL * n_labels, _FEWEST, _MOST))
    clusters = np.full(query.n_obs, np.nan)
    if usable.any():
        n_clusters = max(1, min(wanted, int(usable.sum()) // _CELLS_A_CLUSTER))
        with workers(None):
            clusters[usable] = kmeans(points[usable], n_clusters, np.random.default_rng(0))
    return pd.Series(clusters, name="k-means cluster")


def _own_coordinates(query: AnnData, key: str) -> Any:
    """The labels shape the joint space, so it serves only where nothing else is dense and at hand."""
    given = store.read_result(query, key)["params"].get("use_rep")
    name = given if given is None or isinstance(given, str) else str(given[0])
    values = query.X if name == "X" else query.obsm.get(name) if name else None
    is_dense = isinstance(values, np.ndarray | pd.DataFrame)
    return np.asarray(values if is_dense else store.read_own_space(query, key), np.float32).reshape(
        query.n_obs, -1
    )
