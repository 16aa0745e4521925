"""Label transfer by the peers that pip installs, each with its tutorial's settings."""

from importlib.util import find_spec

import numpy as np
from scipy.sparse import issparse

# Up to this many features are markers, which are used as they are.
MARKERS = 30


def joint_pca(query, reference, **options):
    """Both sides in one object, the query first, with scanpy's 30 components in `obsm["X_pca"]`."""
    import anndata
    import scanpy as sc

    both = anndata.concat({"query": query, "reference": reference}, label="batch", index_unique="-")
    if both.n_vars <= MARKERS:
        both.obsm["X_pca"] = both.to_df().to_numpy()
        return both
    head = both.X[:20]
    if not ((head.data if issparse(head) else head) % 1).any():
        sc.pp.normalize_total(both, target_sum=1e4)
        sc.pp.log1p(both)
    sc.pp.highly_variable_genes(both, n_top_genes=min(2000, both.n_vars), batch_key="batch", subset=True)
    sc.pp.scale(both, max_value=10)
    sc.pp.pca(both, n_comps=30, **options)
    return both


def uncorrected(both):
    return both.obsm["X_pca"]


def harmony(both):
    import harmonypy

    corrected = np.asarray(harmonypy.run_harmony(both.obsm["X_pca"], both.obs, "batch", verbose=False).Z_corr)
    return corrected if len(corrected) == both.n_obs else corrected.T


def scanorama(both):
    import scanorama

    sides = [both.obsm["X_pca"][both.obs["batch"] == side].copy() for side in ("query", "reference")]
    return np.concatenate(scanorama.assemble(sides, verbose=False))


def knn(coordinates, labels):
    """The vote of 15 neighbours, weighted by distance, among the last rows, which have these labels."""
    from sklearn.neighbors import KNeighborsClassifier

    vote = KNeighborsClassifier(15, weights="distance", n_jobs=-1)
    vote.fit(coordinates[-len(labels) :], np.asarray(labels, str))
    return vote.predict(coordinates[: -len(labels)])


def installed():
    """The corrections that can run here, by the name of the peer."""
    peers = {
        "joint PCA + kNN": ("scanpy", uncorrected),
        "Harmony + kNN": ("harmonypy", harmony),
        "Scanorama + kNN": ("scanorama", scanorama),
    }
    return {name: correct for name, (package, correct) in peers.items() if find_spec(package)}
