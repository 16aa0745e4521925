"""A PHATE layout of one data set."""

from anndata import AnnData

from scmrec import manifold
from scmrec._blocks import workers
from scmrec._cells import check_writable, put, read_cells
from scmrec._checks import as_generator, require_memory, require_range
from scmrec._store import check_cells
from scmrec._types import Seed

# Matrices of landmarks by landmarks that are held at once, in float64.
_LANDMARK_MATRICES = 8


def phate(
    adata: AnnData,
    *,
    n_comps: int = 2,
    knn: int = 5,
    decay: float = 40.0,
    t: int | None = None,
    gamma: float = 1.0,
    n_landmarks: int = 1000,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int = 100,
    key_added: str = "X_phate",
    copy: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> AnnData | None:
    """Lay the cells out so that progressions and branches show (PHATE, Moon et al. 2019).

    Parameters
    ----------
    adata
        The cells.
    n_comps
        Dimensions of the layout.
    knn
        A cell's bandwidth is the distance to its `knn`-th neighbour.
    decay
        How fast affinity falls beyond the bandwidth: the kernel's alpha.
    t
        Steps of diffusion. By default, the knee of the spectral entropy.
    gamma
        The information distance: 1 compares log probabilities, 0 their roots, and -1 the probabilities.
    n_landmarks
        More cells than this are laid out through this many groups. Time grows with its cube.
    use_rep
        An `obsm` key, or `"X"` for the matrix with no normalisation. By default raw counts are normalised
        as in `scmrec.pp.mrec_prepare`, and other values are taken as they are.
    layer
        The layer to read in place of `X`.
    n_pcs
        A matrix with more columns is reduced to this many principal components; raw counts, to 50 at most.
    key_added
        The `obsm` key to write.
    copy
        Return a changed copy, and leave `adata` as it is.
    rng
        A seed or a generator.
    n_jobs
        The number of threads; all cores by default.

    Returns
    -------
    A copy if `copy`. It writes `.obsm["X_phate"]`, with NaN for a cell that has no counts.
    """
    check_cells(adata)
    check_writable(adata, key_added, copy=copy)
    for option, value in {"n_comps": n_comps, "knn": knn, "t": 1 if t is None else t}.items():
        require_range(option, value, 1, integer=True)
    require_range("n_landmarks", n_landmarks, 2, integer=True)
    require_range("decay", decay, 1)
    require_range("gamma", gamma, -1, 1)
    size = min(n_landmarks, adata.n_obs)
    require_memory(8 * _LANDMARK_MATRICES * size**2, f"A walk on {size:,} landmarks", "Lower n_landmarks.")
    generator = as_generator(rng)
    with workers(n_jobs):
        cells = read_cells(adata, use_rep, layer, n_pcs, generator)
        layout = manifold.phate(
            cells.points,
            n_comps=n_comps,
            knn=knn,
            decay=decay,
            t=t,
            gamma=gamma,
            n_landmarks=size,
            rng=generator,
        )
    adata = put(adata, "obsm", key_added, cells.for_all(layout), copy=copy)
    return adata if copy else None
