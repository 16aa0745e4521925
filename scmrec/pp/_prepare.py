"""From the measurements of two data sets to coordinates that can be aligned."""

from os import PathLike
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from scmrec import _store
from scmrec._blocks import workers
from scmrec._checks import as_generator, require_range
from scmrec._read import Columns, Modality, read_sides
from scmrec._types import PerSide, Seed
from scmrec.features import prepare

_Table: TypeAlias = pd.DataFrame | str | PathLike[str]


def mrec_prepare(
    query: AnnData,
    reference: AnnData,
    *,
    modality: PerSide[Modality] = "auto",
    layer: PerSide[str | None] = None,
    gene_symbols: PerSide[Columns] = None,
    genes: _Table | None = None,
    links: _Table | None = None,
    n_comps: int = 50,
    key_added: str = "mrec",
    copy: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> tuple[AnnData, AnnData] | None:
    """Turn the measurements of a query and a reference into coordinates for `tl.mrec_align`.

    Two sides of one modality get one joint space: a PCA of highly variable genes for RNA, LSI for ATAC,
    and CLR for antibody counts. Two modalities get a space each, and a third made of linked features, such
    as gene activity. All is fitted on a sample of cells and applied in blocks, so the input may be sparse,
    backed or a Dask array.

    `modality`, `layer` and `gene_symbols` take one value or a `(query, reference)` tuple.

    Parameters
    ----------
    query
        The cells to be annotated.
    reference
        The cells to match them to.
    modality
        `"rna"`, `"atac"`, `"protein"`, `"activity"` for gene activity or methylation, or `"other"` for
        values that are used as they are. `"auto"` goes by `var["feature_types"]`, names and values.
    layer
        The layer to read in place of `X`. RNA may be counts or log-normalised. If `X` is scaled and no
        layer is named, `.raw` or a layer of counts is read.
    gene_symbols
        The column of `var` that names the features, in place of `var_names`; or a list of columns to try.
    genes
        Gene coordinates, which link peaks to genes: a DataFrame, or a GTF, GFF3, BED or TSV file.
    links
        A table of query feature, reference feature and optional weight: for antibodies, orthologues
        or peak links.
    n_comps
        The largest number of components.
    key_added
        Prefix of the keys that are written.
    copy
        Return changed copies, and leave the two objects as they are.
    rng
        Seed or generator for the sample and the start of the PCA.
    n_jobs
        Number of threads; by default, all cores. An active Dask client's workers do the blocks instead.

    Returns
    -------
    `None`, or `(query, reference)` if `copy` is set. These fields are written on both:

    `.obsm["mrec_prepared"]`
        The side's coordinates. An empty cell has a row of NaN.
    `.obsm["mrec_prepared_counts"]`, `.obsm["mrec_prepared_quality"]`
        For RNA, the counts of a sample of the cells; and, if some barcodes are nearly empty, which.
    `.uns["mrec_prepared"]`
        What was read and detected, and the fingerprint that ties the two sides together.
    """
    _store.check_pair(query, reference)
    if copy:
        query, reference = _store.copy_pair(query, reference)
    _store.check_prepared_keys(query, reference, key_added)
    require_range("n_comps", n_comps, 1, integer=True)
    inputs = read_sides(query, reference, modality, layer, gene_symbols)
    with workers(n_jobs):
        made = prepare(*inputs, genes=genes, links=links, n_comps=n_comps, rng=as_generator(rng))
    quality = [
        None if own is None or own.min() == 1 else own[:, None] for own in made.quality or (None, None)
    ]
    first, second = map(
        _store.Prepared, made.coordinates, made.linked or (None, None), made.counts or (None, None), quality
    )
    _store.write_prepared(
        query, reference, (first, second), mode=made.mode, notes=made.notes, doubts=made.doubts, key=key_added
    )
    return (query, reference) if copy else None
