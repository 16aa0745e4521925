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
    return [
        replace(own, modality="activity") if _scores_genes(own, other, said) else own
        for own, other, said in zip(assays, assays[::-1], given, strict=True)
    ]


def _scores_genes(side: Assay, rna: Assay, given: str) -> bool:
    """Whether the user called genes ATAC, or else their levels are too even for RNA."""
    if rna.modality != "rna":
        return False
    if given == "atac":
        return 2 * len(shared_features(side, rna)[2]) > min(len(side.names), len(rna.names))
    if given != "auto" or side.modality != "rna" or _gini(levels := _levels(side)) > _EVEN + _SILENT:
        return False
    # Comparing names takes longer than all else here.
    if _gini(of_rna := _levels(rna)) < _gini(levels) + _MORE_EVEN - _SILENT / 2:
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
