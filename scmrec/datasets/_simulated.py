"""Simulated pairs of count matrices, of any size."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec._blocks import workers
from scmrec._checks import as_generator, require_range
from scmrec._types import Seed
from scmrec.datasets._counts import draw_counts
from scmrec.datasets._tissue import PEAK_WIDTH, TERRITORY, Assay, atac_assay, rna_assay

# Dirichlet concentrations: types differ severalfold in size, and by about a third between the sides.
_TYPE_SIZES, _SIDE_SIZES = 4.0, 20.0
# About as in the human genome.
_PEAKS_A_GENE = 10


def simulated_rna(
    n_query: int = 2000,
    n_reference: int = 2000,
    *,
    n_genes: int = 2000,
    n_types: int = 8,
    depth: float = 2000,
    batch_effect: float = 0.3,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData]:
    """Two batches of RNA counts from one made-up tissue.

    Types come in related pairs, vary continuously within, and have other shares on the two sides.

    Parameters
    ----------
    n_query, n_reference
        The numbers of cells.
    n_genes, n_types
        The numbers of genes and of cell types.
    depth
        The mean counts of a cell. Time and memory grow with `depth` times the number of cells.
    batch_effect
        The standard deviation of each gene's log fold change between the batches.
    rng
        A seed or a generator.

    Returns
    -------
    `(query, reference)`, with sparse counts in `X` and the truth in `obs["cell_type"]` of both.
    """
    _require_counts(n_query=n_query, n_reference=n_reference, n_genes=n_genes, n_types=n_types)
    rng = as_generator(rng)
    rna = rna_assay(n_genes, n_types, rng)
    return _measure((_batch(rna, batch_effect, rng), rna), (n_query, n_reference), depth, rng)


def simulated_atac(
    n_query: int = 2000,
    n_reference: int = 2000,
    *,
    n_peaks: int = 20_000,
    n_types: int = 8,
    depth: float = 2000,
    batch_effect: float = 0.3,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData]:
    """Two batches of ATAC counts on the same peaks, from one made-up tissue.

    Parameters
    ----------
    n_peaks
        The number of peaks, which are named like `chr1:1200-1700`.
    n_query, n_reference, n_types, depth, batch_effect, rng
        As in `simulated_rna`.

    Returns
    -------
    `(query, reference)`, with sparse counts in `X` and the truth in `obs["cell_type"]` of both.
    """
    _require_counts(n_query=n_query, n_reference=n_reference, n_peaks=n_peaks, n_types=n_types)
    rng = as_generator(rng)
    atac = atac_assay(n_peaks, rna_assay(1 + n_peaks // _PEAKS_A_GENE, n_types, rng), rng)
    return _measure((_batch(atac, batch_effect, rng), atac), (n_query, n_reference), depth, rng)


def simulated_atac_rna(
    n_query: int = 2000,
    n_reference: int = 2000,
    *,
    n_peaks: int = 20_000,
    n_genes: int = 2000,
    n_types: int = 8,
    depth: float = 2000,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData, pd.DataFrame]:
    """ATAC counts and RNA counts of different cells from one made-up tissue, with its gene coordinates.

    A peak that lies in a gene partly follows that gene's expression.

    Parameters
    ----------
    n_peaks
        The number of the query's peaks.
    n_query, n_reference, n_genes, n_types, depth, rng
        As in `simulated_rna`.

    Returns
    -------
    `(query, reference, genes)`: ATAC, RNA, and the table for `mrec_prepare(..., genes=genes)`.
    """
    _require_counts(n_query=n_query, n_reference=n_reference, n_genes=n_genes, n_types=n_types)
    require_range("n_peaks", n_peaks, 1, n_genes * TERRITORY // (2 * PEAK_WIDTH), integer=True)
    rng = as_generator(rng)
    rna = rna_assay(n_genes, n_types, rng)
    query, reference = _measure((atac_assay(n_peaks, rna, rng), rna), (n_query, n_reference), depth, rng)
    return query, reference, rna.var.rename_axis("gene").reset_index()


def _require_counts(**counts: int) -> None:
    for option, value in counts.items():
        require_range(option, value, 1, integer=True)


def _batch(assay: Assay, spread: float, rng: np.random.Generator) -> Assay:
    require_range("batch_effect", spread, 0, 10)
    return Assay(assay.var, assay.changes, rng.normal(assay.levels, spread))


def _measure(
    assays: tuple[Assay, Assay], sizes: tuple[int, int], depth: float, rng: np.random.Generator
) -> tuple[AnnData, AnnData]:
    require_range("depth", depth, 1)
    n_types = len(assays[0].changes)
    names = [f"type {number + 1}" for number in range(n_types)]
    shares = rng.dirichlet(np.full(n_types, _TYPE_SIZES))

    def side(name: str, assay: Assay, n_cells: int) -> AnnData:
        types = rng.choice(n_types, n_cells, p=rng.dirichlet(_SIDE_SIZES * n_types * shares))
        counts = draw_counts(assay.changes + assay.levels.astype(np.float32), types, depth, rng)
        cells = [f"{name}_{cell}" for cell in range(n_cells)]
        obs = pd.DataFrame({"cell_type": pd.Categorical.from_codes(types, names)}, index=cells)
        return AnnData(counts, obs=obs, var=assay.var[[]].copy())

    with workers(None):
        return side("query", assays[0], sizes[0]), side("reference", assays[1], sizes[1])
