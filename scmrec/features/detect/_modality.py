"""Which kind of measurement a side holds."""

import re

import numpy as np
import pandas as pd

from scmrec._types import Ints
from scmrec.features.detect._antibody_names import are_genes
from scmrec.features.detect._names import glance, share_like
from scmrec.features.detect._values import Values
from scmrec.features.io._peaks import parse_peaks
from scmrec.features.io._sparse import Block

MODALITIES = ("rna", "atac", "protein", "activity", "other")
#: Up to this many features are a panel or an embedding; more are a survey of genes or peaks.
PANEL = 300
#: Names of an embedding's axes, which say nothing of what an axis means.
AXIS = re.compile(
    r"(x_)?(dim(ension)?|pca?|lsi|topic|factor|latent|comp(onent)?|umap|tsne|scvi|emb(edding)?)?[ _.-]?\d+$",
    re.IGNORECASE,
)

#: What `var["feature_types"]`, or a MuData, calls each modality.
FEATURE_TYPES = {
    "rna": ("gene expression", "gex", "rna"),
    "atac": ("peaks", "atac", "chromatin accessibility"),
    "protein": ("antibody capture", "protein expression", "adt", "protein", "prot"),
}
_ANTIBODY = re.compile(
    r"(.*[\W_])?(cd\d|hla.?dr|ig[adegm]|tcr|c[cx]+r\d|total(seq|[a-d]\b)|adt\b|pabo)", re.IGNORECASE
)
# Panels of immune genes reach a fifth of such names; panels of antibodies are seldom under half.
_ANTIBODY_SHARE = 1 / 3
#: Names that only count a side's peaks.
NUMBERED_PEAK = re.compile(r"(peak|region|bin|tile)[ _.-]?\d+$", re.IGNORECASE)
# No annotation has more genes than this.
_MOST_GENES = 90_000


def declared_columns(var: pd.DataFrame) -> dict[str, Ints]:
    """The columns of each modality that a 10x file's `feature_types` names."""
    titles = [title for title in ("feature_types", "feature_type") if title in var]
    if not titles:
        return {}
    codes, types = pd.factorize(var[titles[0]])
    found = {
        modality: np.flatnonzero(np.isin(codes, np.flatnonzero(types.astype(str).str.casefold().isin(known))))
        for modality, known in FEATURE_TYPES.items()
    }
    return {modality: columns for modality, columns in found.items() if len(columns)}


def choose_declared(offers: tuple[list[str], list[str]], has_genes: bool) -> tuple[str, str]:
    """One modality of those that each side offers: ATAC and RNA if `genes` was given, else a common one."""
    crossed = [("atac", "rna"), ("rna", "atac")] if has_genes else []
    for query, reference in [*crossed, *((modality, modality) for modality in MODALITIES)]:
        if query in offers[0] and reference in offers[1]:
            return query, reference
    return offers[0][0], offers[1][0]


def named_modality(names: pd.Index) -> str | None:
    """The modality, where the names alone settle it."""
    some = glance(names)
    if 2 * len(parse_peaks(some)) > len(some) or share_like(names, NUMBERED_PEAK) > 0.5:
        return "atac"
    if len(names) > PANEL:
        return None
    if {"x", "y"} <= {name.casefold() for name in names}:
        return "other"
    if share_like(names, _ANTIBODY) >= _ANTIBODY_SHARE and not are_genes(names):
        return "protein"
    return "other" if len(names) <= 3 else None


def valued_modality(names: pd.Index, sample: Block, values: Values) -> str:
    """The modality of features whose names do not tell it."""
    # Counts of genes or peaks always have zeros; coordinates and intensities have next to none.
    has_zeros = sample.nnz < 0.99 * np.count_nonzero(np.diff(sample.indptr)) * sample.shape[1]
    if share_like(names, AXIS) > 0.5:
        is_measured = has_zeros and values.proven
    else:
        is_measured = len(names) > PANEL or (
            values.kind != "plain" and (has_zeros or values.kind == "logged")
        )
    if not is_measured:
        return "other"
    return "atac" if len(names) > _MOST_GENES else "rna"
