"""The choice between one joint space and two linked ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from scmrec._types import Floats
from scmrec.features._linked import is_map, prepare_linked
from scmrec.features._within import prepare_within
from scmrec.features.detect._assay import Input, Preparation, open_assay, open_assays
from scmrec.features.detect._measured import without_empty_barcodes
from scmrec.features.detect._scores import with_gene_scores
from scmrec.features.embed._embedding import SideBySide
from scmrec.features.embed._recipes import embed_alone


def prepare(
    query: Input, reference: Input, *, genes: Any, links: Any, n_comps: int, rng: np.random.Generator
) -> Preparation:
    """The coordinates of both sides."""
    assays = open_assays(query, reference, genes is not None, rng)
    assays = with_gene_scores(assays, [query.modality, reference.modality])
    if assays[0].modality != assays[1].modality or links is not None or any(map(is_map, assays)):
        made = prepare_linked(*assays, genes=genes, links=links, n_comps=n_comps, rng=rng)
    elif genes is not None:
        raise ValueError(
            f"genes= links peaks to genes, but both sides look like {assays[0].modality!r}. Leave it out, "
            'or say which side is which with modality=("atac", "rna").'
        )
    else:
        made = prepare_within(assays[0], assays[1], n_comps, rng)
    notes = {f"{assay.side}_modality": assay.modality for assay in assays}
    notes |= {f"{assay.side}_values": assay.values.kind for assay in assays}
    notes |= {f"{assay.side}_matrix": assay.source.decode.where for assay in assays}
    measured = [assay for assay in assays if assay.modality != "other" and not is_map(assay)]
    notes |= {f"{assay.side}_geometry": "features" for assay in measured}
    return replace(made, notes=notes | made.notes)


def prepare_alone(side: Input, n_comps: int, rng: np.random.Generator) -> Floats:
    """The coordinates of one data set, with NaN for an empty cell."""
    assay = open_assay(side, rng)
    return assay.map(embed_alone(assay, n_comps, rng))


def prepare_study(side: Input, n_comps: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The same, fitted without nearly empty barcodes; and how surely each barcode is a cell."""
    assay = open_assay(side, rng)
    cells, quality = without_empty_barcodes(assay, rng)
    made = assay.map(SideBySide((embed_alone(cells, n_comps, rng), quality)))
    return made[:, :-1], made[:, -1]
