"""Generating cells by SUGAR."""

from itertools import count, islice
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scmrec import _store as store
from scmrec import manifold
from scmrec._blocks import workers
from scmrec._cells import read_cells, read_matrix, read_rows, require_dense, var_frame
from scmrec._checks import as_generator, require_choice, require_range
from scmrec._store import check_cells, quietly
from scmrec._types import Floats, Ints, Seed

_CURE = "Keep fewer features, or generate fewer cells with n_cells=."


def sugar(
    adata: AnnData,
    *,
    n_cells: int | None = None,
    knn: int = 5,
    levels: Literal["even", "midpoint"] = "even",
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int = 100,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> AnnData:
    """Generate cells where the data's manifold is sparsely sampled (SUGAR, Lindenbaum et al. 2018).

    Generated cells are mixtures of measured ones. They show a shape, and are no evidence in a test.

    Parameters
    ----------
    adata
        The cells. It is left as it is.
    n_cells
        How many cells to generate. By default, as many as `levels` asks for, up to 20 for each cell.
    knn
        New cells are seeded with the covariance of a cell and this many neighbours.
    levels
        How many each cell seeds. `"even"` solves for an even density. `"midpoint"` takes the middle of
        the paper's two bounds, which generates more and evens out less.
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
    A new object: the cells of `adata`, then the generated ones.

    - `.X`: dense, in the units of the matrix that was read.
    - `.obs["generated"]`: whether the cell is new.
    - `.obs["generated_from"]`: the name of the cell that seeded it, whose other `obs` values it has.
    - `.obsm[use_rep]`, if that was given.
    """
    check_cells(adata)
    require_range("n_cells", 0 if n_cells is None else n_cells, 0, integer=True)
    require_range("knn", knn, 1, integer=True)
    require_choice("levels", levels, manifold.LEVELS)
    if taken := {"generated", "generated_from"} & set(adata.obs.columns):
        raise ValueError(f"adata.obs has a column {min(taken)!r}, which would be lost. Rename or drop it.")
    source = read_matrix(adata, layer)
    require_dense(adata.n_obs + (n_cells or 0), adata.n_vars, _CURE)
    generator = as_generator(rng)
    with workers(n_jobs):
        cells = read_cells(adata, use_rep, layer, n_pcs, generator)
        made = manifold.sugar(cells.points, n_points=n_cells, knn=knn, levels=levels, rng=generator)
        parents = np.flatnonzero(cells.usable)[made.parents]
        n_rows = adata.n_obs + len(parents)
        require_dense(n_rows, adata.n_vars, _CURE)

        def extended(values: Floats) -> Floats:
            return np.concatenate([values, made.values(values[cells.usable])])

        matrix = manifold.filter_columns(extended, read_rows(source), n_rows)
        obsm = {}
        if use_rep not in (None, "X") and not sparse.issparse(adata.obsm[use_rep]):
            obsm[use_rep] = extended(
                np.asarray(adata.obsm[use_rep], cells.points.dtype).reshape(adata.n_obs, -1)
            )
    with quietly():
        return AnnData(
            matrix, obs=_obs(store.obs_frame(adata), parents), var=var_frame(adata).copy(), obsm=obsm
        )


def _obs(obs: pd.DataFrame, parents: Ints) -> pd.DataFrame:
    origins = np.r_[np.arange(len(obs)), parents]
    names = (f"generated-{number}" for number in count())
    fresh = islice((name for name in names if name not in obs.index), len(parents))
    return (
        obs.iloc[origins]
        .set_axis(pd.Index([*obs.index, *fresh], name=obs.index.name))
        .assign(
            generated=np.arange(len(origins)) >= len(obs), generated_from=pd.Categorical(obs.index[origins])
        )
    )
