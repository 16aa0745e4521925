"""Geometric scattering of samples of cells, and of plain graphs."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from scmrec import manifold
from scmrec._blocks import parallel_map, workers
from scmrec._cells import read_cells
from scmrec._checks import as_generator, require_range
from scmrec._store import check_cells
from scmrec._types import Floats, Ints, Seed
from scmrec.graph import decay_kernel
from scmrec.tl._samples import read_groups, sample_table

# The last scale takes 2 ** n_scales steps of the walk.
_MOST_SCALES = 12
_DECAY = 10.0


def scattering(
    adata: AnnData,
    *,
    sample_key: str,
    n_scales: int = 4,
    n_moments: int = 4,
    knn: int = 10,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int = 30,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> AnnData:
    """Describe each sample by geometric scattering (Gao et al. 2019) on the graph of its own cells.

    The signals are the coordinates that the graph is built on: the features, or their principal
    components over all samples. See `graph_scattering` for the transform.

    Parameters
    ----------
    adata
        The cells of all samples. It is left as it is.
    sample_key
        The column of `obs` that names each cell's sample.
    n_scales
        The number of wavelets.
    n_moments
        The greatest moment.
    knn
        A cell's bandwidth is the distance to its `knn`-th neighbour in its sample.
    use_rep
        An `obsm` key, or `"X"` for the matrix with no normalisation. By default raw counts are normalised
        as in `scmrec.pp.mrec_prepare`, and other values are taken as they are.
    layer
        The layer to read in place of `X`.
    n_pcs
        A matrix with more columns is reduced to this many principal components; raw counts, to 50 at most.
    rng
        A seed or a generator.
    n_jobs
        The number of threads; all cores by default.

    Returns
    -------
    A new object with a row for each sample.

    - `.X`: the moments. Their sizes differ widely, so scale the columns before comparing rows.
    - `.obs`: `n_cells`, and the columns of `adata.obs` that are constant within samples.
    - `.var`: each column's `signal`, `order` (0 to 2), `first_scale`, `second_scale` and `moment`.
      A scale that the path does not have is 0.
    """
    check_cells(adata)
    _check_sizes(n_scales, n_moments)
    require_range("knn", knn, 1, integer=True)
    groups, generator = read_groups(adata, sample_key), as_generator(rng)
    with workers(n_jobs):
        cells = read_cells(adata, use_rep, layer, n_pcs, generator)
        samples, obs = sample_table(adata, groups, cells.usable)
        members = np.split(np.argsort(samples, kind="stable"), np.cumsum(np.bincount(samples))[:-1])

        def describe(job: tuple[Ints, np.random.Generator]) -> Floats:
            points = cells.points[job[0]]
            kernel = decay_kernel(points, knn=knn, decay=_DECAY, knn_max=3 * knn, rng=job[1])
            return manifold.scatter(kernel, points, n_scales, n_moments).ravel()

        jobs = list(zip(members, generator.spawn(len(obs)), strict=True))
        moments = np.stack(list(parallel_map(describe, jobs, progress="Scattering")))
    return AnnData(moments, obs=obs, var=_columns(cells.names, n_scales, n_moments))


def graph_scattering(
    adjacency: Any, signals: Any, *, n_scales: int = 4, n_moments: int = 4, n_jobs: int | None = None
) -> Floats:
    """Describe a graph with signals on its vertices by numbers that do not depend on the vertices' order.

    With the lazy walk `P = (I + A D^-1) / 2`, wavelet `j` is `W_j = P^(2^(j-1)) - P^(2^j)`. The result
    holds the means over the vertices of the powers of `x` (order 0), of `|W_j x|` (order 1), and of
    `|W_k |W_j x||` for `j < k` (order 2).

    Parameters
    ----------
    adjacency
        A square matrix of non-negative edge weights, dense or sparse.
    signals
        A vector, or a matrix with a row for each vertex. Where there are no measurements, take ones, or
        clustering coefficients. The degrees will not do: the walk leaves them as they are.
    n_scales
        The number of wavelets.
    n_moments
        The greatest power.
    n_jobs
        The number of threads; all cores by default.

    Returns
    -------
    A vector, ordered by signal, then by path (none; 1, 2, ...; (1, 2), (1, 3), ...), then by moment.
    """
    _check_sizes(n_scales, n_moments)
    shape = np.shape(adjacency)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"adjacency has shape {shape}. Give a square matrix with at least one vertex.")
    graph = sparse.csr_array(adjacency, dtype=np.float64, copy=True)
    if not (np.isfinite(graph.data) & (graph.data >= 0)).all():
        raise ValueError("adjacency has negative, NaN or infinite weights. Give finite ones of at least 0.")
    values = np.asarray(signals.toarray() if sparse.issparse(signals) else signals, np.float64)
    if values.ndim not in (1, 2) or len(values) != shape[0] or not values.size:
        raise ValueError(f"signals has shape {values.shape}. Give a row for each of the {shape[0]} vertices.")
    if not np.isfinite(values).all():
        raise ValueError("signals holds NaN or infinite values. Fill them in.")
    with workers(n_jobs):
        return manifold.scatter(graph, values.reshape(shape[0], -1), n_scales, n_moments).ravel()


def _check_sizes(n_scales: int, n_moments: int) -> None:
    require_range("n_scales", n_scales, 1, _MOST_SCALES, integer=True)
    require_range("n_moments", n_moments, 1, integer=True)


def _columns(signals: list[str], n_scales: int, n_moments: int) -> pd.DataFrame:
    rows = [
        (signal, len(path), *(*path, 0, 0)[:2], moment)
        for signal in make_index_unique(pd.Index(signals))
        for path in manifold.scattering_paths(n_scales)
        for moment in range(1, n_moments + 1)
    ]
    names = [f"{signal}_{first}_{second}_q{moment}" for signal, _, first, second, moment in rows]
    return pd.DataFrame(
        rows, index=names, columns=["signal", "order", "first_scale", "second_scale", "moment"]
    )
