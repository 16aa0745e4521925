"""Genes whose values are not their RNA: gene activity, or methylation."""

from dataclasses import replace

import numpy as np

from scmrec._types import Floats
from scmrec.features.detect._assay import Assay, is_scaled
from scmrec.features.detect._modality import PANEL
from scmrec.features.detect._shared import shared_features
from scmrec.features.detect._values import LARGEST_LOG
from scmrec.features.io._sparse import with_data

# Enough to know how the genes' means are distributed.
_CELLS = 500
# The Gini coefficient of those means is 0.62 to 0.95 in RNA, where a few genes make most counts. Open
# chromatin follows a gene's length, and lies under the first number, and under its RNA's by the second.
_EVEN, _MORE_EVEN = 0.6, 0.15
# Genes that the other side lacks are mostly silent, and raise the coefficient by up to this.
_SILENT = 0.15


def with_gene_scores(assays: list[Assay], given: list[str]) -> list[Assay]:
    """The sides, of which one has the modality "activity" if it scores the other's genes."""
    is_score = [
        said == "atac" and other.modality == "rna" and _has_its_genes(own, other)
        for own, other, said in zip(assays, assays[::-1], given, strict=True)
    ]
    if "auto" in given and all(assay.modality == "rna" for assay in assays):
        levels = list(map(_levels, assays))
        own, other = np.argsort(list(map(_gini, levels)))
        is_score[own] = given[own] == "auto" and _is_too_even(
            assays[own], assays[other], levels[own], levels[other]
        )
    return [replace(a, modality="activity") if yes else a for a, yes in zip(assays, is_score, strict=True)]


def _has_its_genes(side: Assay, rna: Assay) -> bool:
    return 2 * len(shared_features(side, rna)[2]) > min(len(side.names), len(rna.names))


def _is_too_even(side: Assay, rna: Assay, levels: Floats, of_rna: Floats) -> bool:
    # A first look, since comparing the names takes longer than all else here.
    if _gini(levels) > min(_EVEN + _SILENT, _gini(of_rna) - _MORE_EVEN + _SILENT / 2):
        return False
    own, others, _ = shared_features(side, rna)
    both = np.stack([levels[own], of_rna[others]])
    both = both[:, both.all(axis=0)]
    is_even = both.shape[1] > PANEL and _gini(both[0]) < min(_EVEN, _gini(both[1]) - _MORE_EVEN)
    return is_even and not is_scaled(side)


def _levels(side: Assay) -> Floats:
    """Each feature's summed share of the counts, in some of the cells."""
    rows = side.sample[:: side.sample.shape[0] // _CELLS + 1]
    if side.values.base is not None:
        rows = with_data(rows, np.expm1(np.minimum(rows.data, LARGEST_LOG) * np.log(side.values.base)))
    return np.asarray(1 / np.maximum(rows.sum(axis=1), 1e-30) @ rows, np.float64)


def _gini(levels: Floats) -> float:
    totals = np.sort(levels[levels > 0]).cumsum()
    return float(1 - 2 * totals.mean() / totals[-1]) if len(totals) else 1.0
