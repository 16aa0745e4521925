"""Which peaks go with which genes across the coupling."""

from os import PathLike

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from scmrec import _store as store
from scmrec._blocks import workers
from scmrec._checks import as_generator, per_side, require_range, warn
from scmrec._read import read_side
from scmrec._types import Floats, PerSide, Seed
from scmrec.features import peak_genes
from scmrec.features.detect._modality import named_modality
from scmrec.graph import kmeans

# Metacells: enough for a correlation to mean something, each with enough cells to see a rare peak.
_FEWEST, _MOST, _CELLS_A_METACELL = 10, 200, 50


def mrec_peak_genes(
    query: AnnData,
    reference: AnnData,
    *,
    genes: pd.DataFrame | str | PathLike[str] | None = None,
    window: int = 250_000,
    layer: PerSide[str | None] = None,
    gene_symbols: str | None = None,
    key: str = "mrec",
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Correlate each peak with the genes near it, over cells that the alignment has matched.

    The query is cut into up to 200 metacells of the joint space, and the coupling gives each its reference
    cells. A link is the correlation, over the metacells, of a peak's accessibility and a gene's expression.
    It shows that the two vary together between cell states, not that one regulates the other.

    Parameters
    ----------
    query, reference
        An ATAC and an RNA data set, in either order, after `scmrec.tl.mrec_align`.
    genes
        Gene coordinates, as in `scmrec.pp.mrec_prepare`. By default, those in the genes' `var`.
    window
        The most bases between a peak's centre and a gene's start.
    layer
        The layer to read in place of `X`, or a `(query, reference)` tuple.
    gene_symbols
        The column of the RNA side's `var` that names the genes.
    key
        The `key_added` of the alignment.
    n_jobs
        The number of threads; all cores by default.
    rng
        A seed or a generator, for the metacells.

    Returns
    -------
    A row for each pair within the window, the strongest first, with the columns `peak`, `gene`, `distance`
    (in bases, never negative) and `correlation` (0 where either does not vary). Nothing is written.
    """
    require_range("window", window, 0, 2**31, integer=True)
    alignment, generator = store.read_alignment(query, reference, key), as_generator(rng)
    modalities = _modalities(query, reference, key)
    sides = [
        read_side(cells, side, kind, own, gene_symbols if kind == "rna" else None)
        for cells, side, own, kind in zip(
            (query, reference), ("query", "reference"), per_side("layer", layer), modalities, strict=True
        )
    ]
    points = store.read_own_space(query, key) if alignment.joint is None else alignment.joint[0]
    atac = modalities.index("atac")
    with workers(n_jobs):
        masses = _metacells(alignment.coupling, points, generator)
        table, doubts = peak_genes(
            (sides[atac], sides[1 - atac]), (masses[atac], masses[1 - atac]), genes, window, generator
        )
    for doubt in doubts:
        warn(doubt)
    return table


def _modalities(query: AnnData, reference: AnnData, key: str) -> list[str]:
    """As they were prepared or, after an alignment of the user's own coordinates, by the features' names."""
    record = query.uns.get(store.prepared_key(query, key), {})
    found = [
        str(record.get(f"{side}_modality") or named_modality(cells.var_names) or "rna")
        for side, cells in (("query", query), ("reference", reference))
    ]
    if sorted(found) != ["atac", "rna"]:
        raise ValueError(
            f"These links need peaks on one side and genes on the other, but the sides are {found[0]!r} "
            f'and {found[1]!r}. If that is wrong, prepare them with modality=("atac", "rna").'
        )
    return found


def _metacells(coupling: csr_array, points: Floats, rng: np.random.Generator) -> tuple[csr_array, csr_array]:
    """Metacells by cells, for each side: the mass that each cell has in each."""
    masses = coupling.sum(axis=1)
    matched = np.flatnonzero(masses > 0)
    wanted = int(np.clip(min(len(matched), coupling.shape[1]) // _CELLS_A_METACELL, _FEWEST, _MOST))
    if len(np.unique(points[matched, 0])) < _FEWEST:
        raise ValueError(
            f"A correlation needs at least {_FEWEST} matched query cells that differ. Give more cells."
        )
    labels = np.unique(kmeans(points[matched], wanted, rng), return_inverse=True)[1]
    members = csr_array((np.ones(len(matched)), (labels, matched)), shape=(labels.max() + 1, len(masses)))
    return csr_array(members * masses), members @ coupling
