"""The reference's UMAP, for `--umap`."""

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec._blocks import sample_rows, workers
from scmrec.graph import interpolate
from scmrec.pl._layout import entry_of

# UMAP lays out this many cells, with exact neighbours. Each other cell goes between its nearest of them.
_CELLS, _NEAREST = 10_000, 5
_NEIGHBORS = 15


def umap_of(reference: AnnData, key: str, seed: int) -> str:
    """The entry of the reference's UMAP. If it has none, one is made of its side of the joint space."""
    if (entry := entry_of(reference, "umap")) is not None:
        return entry
    import scanpy as sc

    frozen, rng = store.frozen_space(reference), np.random.default_rng(seed)
    points = reference.obsm[store.joint_key(key)] if frozen is None else frozen
    if len(points) <= _NEIGHBORS:
        raise ValueError(f"--umap needs more than {_NEIGHBORS} reference cells. Leave it out.")
    rows = sample_rows(len(points), _CELLS, rng)
    cells = AnnData(points[rows])
    sc.pp.neighbors(cells, _NEIGHBORS, n_pcs=0, transformer="sklearn")
    sc.tl.umap(cells, random_state=seed % 2**32)
    plane = cells.obsm[entry_of(cells, "umap")]
    with workers(None):
        reference.obsm["X_umap"] = interpolate(points[rows], plane, points, _NEAREST, rng)
    reference.obsm["X_umap"][rows] = plane
    return "X_umap"
