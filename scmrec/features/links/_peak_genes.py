"""Peak-to-gene links: the correlation of a peak and a nearby gene over metacells that span both sides."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from scmrec._blocks import map_rows, row_blocks
from scmrec._types import Floats, Ints
from scmrec.features.detect._assay import Assay, Input, open_assay
from scmrec.features.embed._normalise import Normaliser, normaliser
from scmrec.features.io._peaks import overlaps
from scmrec.features.io._tables import TableSource
from scmrec.features.links._activity import genome_doubts
from scmrec.features.links._find import locate_genes, require_peaks

# Stored values that are read at once.
_VALUES = 2**22
# If the genes' nearest peaks lead shuffled ones by this many standard errors, the genome needs no check.
_CLEAR_LEAD = 5


def peak_genes(
    sides: tuple[Input, Input],
    metacells: tuple[csr_array, csr_array],
    genes: TableSource | None,
    window: int,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, list[str]]:
    """Every peak within `window` of a gene's start, the most correlated first, and doubts of the genome.

    `sides` are the peaks and the genes. `metacells` hold, for each, the mass of its cells in each metacell.
    """
    atac, rna = (open_assay(side, rng) for side in sides)
    if (located := locate_genes(rna, genes)) is None:
        raise ValueError(
            f"{rna.side}.var does not say where its genes lie. Give their coordinates with genes=."
        )
    peaks = require_peaks(atac)
    pairs = _nearby(peaks, located[1], window)
    if pairs.empty:
        raise ValueError(
            f"No peak lies within {window:,} bases of a gene's start. Give genes= for the species and genome "
            "build that the reads were mapped to, or a wider window=."
        )
    masses = metacells[0].sum(axis=1) / metacells[0].sum()
    (x, rows), (y, columns) = (
        _standard_profiles(assay, members, masses, pairs[name].to_numpy())
        for assay, members, name in zip((atac, rna), metacells, ("peak", "gene"), strict=True)
    )
    correlation = _products(x, rows, y, columns)
    table = pairs.assign(
        peak=atac.var.index[pairs["peak"]], gene=rna.names[pairs["gene"]], correlation=correlation.clip(-1, 1)
    )
    table = table.sort_values("correlation", ascending=False, kind="stable", ignore_index=True)
    nearest = pairs.groupby("gene")["distance"].idxmin().to_numpy()
    shuffled = _products(x, rows[nearest], y, rng.permutation(columns[nearest]))
    is_clear = correlation[nearest].mean() - shuffled.mean() > _CLEAR_LEAD * shuffled.std() / len(y) ** 0.5
    return table, [] if is_clear else genome_doubts(peaks, located[0])


def _products(x: Floats, rows: Ints, y: Floats, columns: Ints) -> Floats:
    return map_rows(lambda at: np.einsum("ij,ij->i", x[rows[at]], y[columns[at]]), len(rows), 2 * x.shape[1])


def _nearby(peaks: pd.DataFrame, genes: pd.DataFrame, window: int) -> pd.DataFrame:
    """Each pair of columns, with the distance from the peak's centre to the gene's nearest start."""
    # A gene without a strand may start at either end.
    forward, reverse = genes[genes["strand"] >= 0], genes[genes["strand"] <= 0]
    starts = pd.concat([forward.assign(site=forward["start"]), reverse.assign(site=reverse["end"] - 1)])
    sites, centres = starts["site"].to_numpy(), ((peaks["start"] + peaks["end"]) // 2).to_numpy()
    points = peaks.assign(start=centres, end=centres + 1).reset_index(drop=True)
    windows = starts.assign(start=np.maximum(sites - window, 0), end=sites + window + 1).reset_index(
        drop=True
    )
    rows, columns = overlaps(points, windows)
    pairs = pd.DataFrame(
        {
            "peak": peaks.index[rows],
            "gene": starts.index[columns],
            "distance": abs(centres[rows] - sites[columns]),
        }
    )
    return pairs.groupby(["peak", "gene"], as_index=False).min()


def _standard_profiles(assay: Assay, members: csr_array, masses: Floats, wanted: Ints) -> tuple[Floats, Ints]:
    """Features by metacells, scaled so that a product of rows is a correlation; and each wanted one's row."""
    columns, places = np.unique(wanted, return_inverse=True)
    profiles = _mean_profiles(
        assay, csc_array(members / members.sum(axis=1)[:, None], dtype=np.float32), columns
    )
    profiles -= (profiles @ masses.astype(np.float32))[:, None]
    profiles *= np.sqrt(masses).astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", profiles, profiles))
    profiles /= np.where(lengths > 0, lengths, 1)[:, None]
    return profiles, places


def _mean_profiles(assay: Assay, shares: csc_array, columns: Ints) -> Floats:
    # A peak's share of its cell's open peaks, so that deep cells do not make all peaks rise together.
    is_open = np.ones(len(assay.names), np.float32)
    normalise = (
        Normaliser("total", weights=is_open, target=1) if assay.modality == "atac" else normaliser(assay)
    )
    means = np.zeros((len(columns), shares.shape[0]), np.float32)
    for rows in row_blocks(shares.shape[1], assay.source.values_per_row, _VALUES):
        block: Any = normalise(assay.source.take(np.arange(rows.start, rows.stop)), columns)
        sums = (shares[:, rows].tocsr() @ block).tocoo()
        means[sums.col, sums.row] += sums.data
    return means
