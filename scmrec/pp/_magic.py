"""Denoising by MAGIC."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec import manifold
from scmrec._blocks import workers
from scmrec._cells import (
    check_writable,
    feature_columns,
    put,
    read_cells,
    read_matrix,
    read_rows,
    require_dense,
)
from scmrec._checks import as_generator, require_range
from scmrec._store import check_cells
from scmrec._types import Seed


def magic(
    adata: AnnData,
    *,
    var_names: str | Sequence[str] | None = None,
    knn: int = 5,
    decay: float = 1.0,
    t: int = 3,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int = 100,
    key_added: str = "magic",
    copy: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> AnnData | None:
    """Denoise expression by averaging it over a random walk on the cells (MAGIC, van Dijk et al. 2018).

    The result is in the units of the input. Smoothing makes cells depend on each other, so do not test
    for differential expression on it.

    Parameters
    ----------
    adata
        The cells.
    var_names
        The features to denoise; by default, all. The graph is built on all of them either way.
    knn
        A cell's bandwidth is the distance to its `knn`-th neighbour, and it reaches three times as many.
    decay
        How fast affinity falls with distance: the kernel's alpha.
    t
        Steps of diffusion. More steps smooth more.
    use_rep
        An `obsm` key, or `"X"` for the matrix with no normalisation. By default raw counts are normalised
        as in `scmrec.pp.mrec_prepare`, and other values are taken as they are.
    layer
        The layer to read in place of `X`.
    n_pcs
        A matrix with more columns is reduced to this many principal components; raw counts, to 50 at most.
    key_added
        The key to write.
    copy
        Return a changed copy, and leave `adata` as it is.
    rng
        A seed or a generator.
    n_jobs
        The number of threads; all cores by default.

    Returns
    -------
    A copy if `copy`. A cell that has no counts keeps its values. It writes one of

    - `.layers["magic"]`, dense, without `var_names`;
    - `.obsm["magic"]`, a DataFrame with a column for each of `var_names`. A `/` in a name becomes `_`.
    """
    check_cells(adata)
    check_writable(adata, key_added, copy=copy)
    require_range("knn", knn, 1, integer=True)
    require_range("decay", decay, 1)
    require_range("t", t, 0, integer=True)
    columns = None if var_names is None else feature_columns(adata, var_names)
    source = read_matrix(adata, layer, columns)
    require_dense(*source.shape, "Name the features that you need with var_names=.")
    generator = as_generator(rng)
    with workers(n_jobs):
        cells = read_cells(adata, use_rep, layer, n_pcs, generator)
        values = read_rows(source)
        smoothed = manifold.smooth(
            cells.points, values, rows=np.flatnonzero(cells.usable), knn=knn, decay=decay, t=t, rng=generator
        )
    if columns is None:
        adata = put(adata, "layers", key_added, smoothed, copy=copy)
    else:
        adata = put(
            adata, "obsm", key_added, store.table(adata, smoothed, adata.var_names[columns]), copy=copy
        )
    return adata if copy else None
