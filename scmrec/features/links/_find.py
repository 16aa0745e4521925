"""Which of the query's features speak of which of the reference's."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from scmrec._types import Ints
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._modality import AXIS
from scmrec.features.detect._names import describe, share_like
from scmrec.features.detect._shared import shared_features
from scmrec.features.io._genes import intervals_in_var, locate_peaks, read_genes
from scmrec.features.io._peaks import incidence, overlaps
from scmrec.features.io._tables import TableSource
from scmrec.features.links._activity import gene_regions, genome_doubts
from scmrec.features.links._antibodies import link_antibodies
from scmrec.features.links._table import Lookup, read_links

#: The columns that hold positions, in a side that is a map.
POSITION_NAMES = ("x", "y", "z")
# To be called if the links carry little signal: it raises the cause, or lists possible ones.
_Diagnosis = Callable[[], list[str]]


def find_links(
    query: Assay, reference: Assay, genes: TableSource | None, links: TableSource | None
) -> tuple[csr_array, _Diagnosis]:
    """The weights of the links, query features by reference features, and their diagnosis.

    The table `links` replaces the usual links of each peak, antibody or feature that it names.
    """
    # From here on the side of the genes, if there is one, is the columns.
    turned = query.modality == "rna" != reference.modality
    first, second = (reference, query) if turned else (query, reference)
    usual, diagnose = _usual_links(first, second, genes)
    if links is not None:
        table = read_links(links, Lookup.of(query), Lookup.of(reference))
        rows, columns = (table[side.side].to_numpy() for side in (first, second))
        usual = _without(rows, usual)
        if first.modality == second.modality:
            usual = _without(columns, usual.T).T
        usual = usual + csr_array((table["weight"].to_numpy(np.float32), (rows, columns)), shape=usual.shape)
    found = csr_array(usual.T if turned else usual)
    found.eliminate_zeros()
    return found, diagnose


def _usual_links(first: Assay, second: Assay, genes: TableSource | None) -> tuple[csr_array, _Diagnosis]:
    shape, kinds = (len(first.names), len(second.names)), (first.modality, second.modality)
    if kinds == ("atac", "rna") and (located := locate_genes(second, genes)) is not None:
        return _link_genes(require_peaks(first), *located, shape)
    if genes is not None:
        raise ValueError(
            f"genes= links peaks to genes, but the sides look like {' and '.join(map(repr, kinds))}. "
            'Leave it out, or say which side is which with modality=("atac", "rna").'
        )
    if kinds == ("protein", "rna"):
        return incidence(*link_antibodies(first.names, Lookup.of(second)), shape), list
    rows, columns, _ = shared_features(first, second)
    kept = ~first.names[rows].str.casefold().isin(POSITION_NAMES) & (share_like(first.names, AXIS) <= 0.5)
    return incidence(rows[kept], columns[kept], shape), list


def locate_genes(rna: Assay, genes: TableSource | None) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """All genes of the annotation, and those that the side measures, indexed by their column."""
    if genes is None:
        own = intervals_in_var(rna.var, rna.names)
        return None if own is None or own.empty else (own, own)
    annotation = read_genes(genes)
    rows, columns = Lookup.of(rna).find(annotation["name"])
    if not len(rows):
        own = ", ".join(annotation["name"].iloc[:3]) or "none"
        raise ValueError(
            f"genes= names none of the {rna.side}'s genes. Its own are {own}; the {rna.side}'s look like "
            f"{describe(rna.names)}. Check the species, or name the column of symbols with gene_symbols=."
        )
    return annotation, annotation.iloc[rows].set_axis(columns)


def require_peaks(atac: Assay) -> pd.DataFrame:
    """The intervals of the side's peaks, indexed by their column."""
    if (peaks := locate_peaks(atac.var, atac.names)) is None:
        raise ValueError(
            f"The {atac.side}'s peaks have no coordinates: their names look like {atac.names[0]!r}. Name "
            f"them like chr1:100-200, or give {atac.side}.var the columns chrom, start and end."
        )
    return peaks


def _link_genes(
    peaks: pd.DataFrame, annotation: pd.DataFrame, measured: pd.DataFrame, shape: tuple[int, int]
) -> tuple[csr_array, _Diagnosis]:
    pairs = overlaps(peaks, gene_regions(measured))
    if not len(pairs[0]):
        peak, gene = ("{chrom}:{start}-{end}".format(**table.iloc[0]) for table in (peaks, measured))
        raise ValueError(
            f"No peak overlaps any of the {measured.index.nunique():,} genes that were located: the first "
            f"peak is at {peak}, the first gene at {gene}. Give genes= for the species and genome build "
            "that the reads were mapped to, with the same chromosome names."
        )
    return incidence(*pairs, shape), partial(genome_doubts, peaks, annotation)


def _without(rows: Ints, links: csr_array) -> csr_array:
    kept = np.ones(links.shape[0], np.float32)
    kept[rows] = 0
    return diags_array(kept) @ links
