"""Samples compared by PhEMD."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import manifold
from scmrec._blocks import workers
from scmrec._cells import read_cells
from scmrec._checks import as_generator, require_memory, require_range
from scmrec._store import check_cells
from scmrec._types import Seed
from scmrec.tl._samples import read_groups, sample_table

# Bytes for each pair of samples or states, over the matrices that are held at once.
_BYTES_A_PAIR = 64


def phemd(
    adata: AnnData,
    *,
    sample_key: str,
    state_key: str | None = None,
    n_states: int = 32,
    n_comps: int = 3,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int = 100,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> AnnData:
    """Compare samples by how their cells are spread over one manifold (PhEMD, Chen et al. 2020).

    The cells of all samples are cut into states. The distance between two samples is the least work
    that turns one's histogram over the states into the other's, moving along the manifold.

    Parameters
    ----------
    adata
        The cells of all samples. It is left as it is.
    sample_key
        The column of `obs` that names each cell's sample.
    state_key
        A column of `obs` with states of your own, such as clusters. By default k-means finds them.
    n_states
        How many states k-means makes.
    n_comps
        Dimensions of the samples' diffusion map.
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
    A new object with a row for each sample and a column for each state.

    - `.X`: the share of the sample's cells that is in each state.
    - `.obs`: `n_cells`, and the columns of `adata.obs` that are constant within samples.
    - `.obsp["distances"]`: earth mover's distances between the samples.
    - `.obsm["X_phemd"]`: their diffusion map.
    - `.varp["distances"]`: the geodesic distances between the states, which are the cost of moving.
    - `.uns["phemd"]["states"]`: the column of each cell's state; -1 for a cell that has no counts.
    """
    check_cells(adata)
    require_range("n_states", n_states, 1, integer=True)
    require_range("n_comps", n_comps, 1, integer=True)
    groups = read_groups(adata, sample_key)
    given = None if state_key is None else read_groups(adata, state_key)
    most = max(len(groups.unique()), min(n_states, adata.n_obs) if given is None else len(given.unique()))
    cure = "Check that sample_key names samples, and ask for fewer states."
    require_memory(_BYTES_A_PAIR * most**2, f"Comparing {most:,} samples or states in pairs", cure)
    generator = as_generator(rng)
    with workers(n_jobs):
        cells = read_cells(adata, use_rep, layer, n_pcs, generator)
        samples, obs = sample_table(adata, groups, cells.usable)
        if len(obs) < 2:
            raise ValueError(f"adata.obs[{sample_key!r}] names one sample, so there is nothing to compare.")
        if given is None:
            states = manifold.cell_states(cells.points, n_states, generator)
            names = range(states.max() + 1)
        else:
            given = given[cells.usable].remove_unused_categories()
            states, names = given.codes.astype(np.intp), given.categories
        found = manifold.phemd(cells.points, samples, states, generator)
        layout = manifold.sample_map(found.distances, n_comps)
    state_of = np.full(adata.n_obs, -1, np.int32)
    state_of[cells.usable] = states
    return AnnData(
        found.histograms,
        obs=obs,
        var=pd.DataFrame(index=[str(name) for name in names]),
        obsm={"X_phemd": layout},
        obsp={"distances": found.distances},
        varp={"distances": found.ground},
        uns={"phemd": {"states": state_of}},
    )
