"""Two data sets in one space, by harmonic alignment."""

from typing import Any

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec import manifold
from scmrec._blocks import parallel_map, sample_rows, workers
from scmrec._cells import Cells, check_writable, put, read_cells
from scmrec._checks import as_generator, per_side, require_range
from scmrec._types import Floats, Ints, PerSide, Seed
from scmrec.features import Normaliser

_SIDES = ("query", "reference")
# The harmonics are found on 512 landmarks or more, and later ones are noise.
_MOST_HARMONICS = 512


def harmonic_align(
    query: AnnData,
    reference: AnnData,
    *,
    n_comps: int = 64,
    use_rep: PerSide[str | None] = None,
    layer: PerSide[str | None] = None,
    n_pcs: int = 100,
    key_added: str = "X_harmonic",
    copy: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> tuple[AnnData, AnnData] | None:
    """Bring two data sets into one space through the harmonics of their graphs (Stanley et al. 2020).

    Each side keeps its own geometry, and the features only say how to rotate one onto the other. So it
    is enough that some of the shared features mean the same on both sides, without knowing which.
    Both sides must hold the same populations: one that only a side has is laid over another.

    Parameters
    ----------
    query, reference
        The two data sets. Features are paired by name; with `use_rep`, columns by position.
    n_comps
        The number of harmonics, and of dimensions; at most a quarter of the cells.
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
        Return changed copies, and leave the objects as they are.
    rng
        A seed or a generator.
    n_jobs
        The number of threads; all cores by default.

    Returns
    -------
    `(query, reference)` if `copy`. It writes `.obsm["X_harmonic"]` on both, with NaN for a cell that has
    no counts. Align on it with `use_rep="X_harmonic", mode="wasserstein"`.
    """
    store.check_pair(query, reference)
    require_range("n_comps", n_comps, 1, _MOST_HARMONICS, integer=True)
    for adata, side in zip((query, reference), _SIDES, strict=True):
        check_writable(adata, key_added, side, copy=copy)
    reps, layers = per_side("use_rep", use_rep), per_side("layer", layer)
    generator = as_generator(rng)
    with workers(n_jobs):
        ours = read_cells(query, reps[0], layers[0], n_pcs, generator, "query")
        theirs = read_cells(reference, reps[1], layers[1], n_pcs, generator, "reference")
        by_name = all(rep in (None, "X") for rep in reps)
        columns = _named_alike(query, reference) if by_name else _placed_alike(ours, theirs)
        sides = [_sampled(*side, generator) for side in zip(_SIDES, (ours, theirs), columns, strict=True)]
        jobs = zip(sides, generator.spawn(2), strict=True)
        spectra = list(parallel_map(lambda job: manifold.spectrum(*job[0], n_comps, job[1]), jobs))
        x, y = manifold.align_harmonics(spectra[0], spectra[1], generator)
    query = put(query, "obsm", key_added, ours.for_all(x), copy=copy)
    reference = put(reference, "obsm", key_added, theirs.for_all(y), copy=copy)
    return (query, reference) if copy else None


def _named_alike(query: AnnData, reference: AnnData) -> tuple[Ints, Ints]:
    ours, theirs = (np.flatnonzero(~adata.var_names.duplicated()) for adata in (query, reference))
    found = reference.var_names[theirs].get_indexer(query.var_names[ours])
    if (found < 0).all():
        raise ValueError(
            f"The query and the reference share 0 features: theirs look like {query.var_names[0]!r} and "
            f"{reference.var_names[0]!r}. Give both the same var_names, or match on geometry alone with "
            'scmrec.tl.mrec_align(..., mode="gromov").'
        )
    return ours[found >= 0], theirs[found[found >= 0]]


def _placed_alike(ours: Cells, theirs: Cells) -> tuple[Ints, Ints]:
    if (width := ours.source.shape[1]) != theirs.source.shape[1]:
        raise ValueError(
            f"use_rep has {width} columns in the query and {theirs.source.shape[1]} in the reference. "
            "They are paired by position, so give entries of one width."
        )
    return np.arange(width), np.arange(width)


def _sampled(side: str, cells: Cells, columns: Ints, rng: np.random.Generator) -> tuple[Floats, Ints, Any]:
    """A side's points, the rows of a sample of them, and the sample's features."""
    if len(cells.points) < 2:
        raise ValueError(f"The {side} has one usable cell, and a graph needs two. Use scmrec.tl.mrec_align.")
    # The source of an `obsm` entry holds the usable cells only; that of raw counts holds all.
    rows_of_source = np.flatnonzero(cells.usable) if cells.is_counts else np.arange(len(cells.points))
    rows = sample_rows(len(cells.points), len(cells.source.sample(rng)), rng)
    block = cells.source.precise().take(rows_of_source[rows])
    features = Normaliser()(block.astype(np.float32), columns) if cells.is_counts else block[:, columns]
    return cells.points, rows, features
