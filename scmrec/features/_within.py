"""Two sides of one modality, brought into the space of the features that they share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scmrec._types import Floats, Ints
from scmrec.features.detect._assay import Assay, Preparation
from scmrec.features.detect._modality import AXIS
from scmrec.features.detect._names import describe, share_like
from scmrec.features.detect._shared import by_coordinates, numbering_doubts, shared_features
from scmrec.features.detect._values import are_roots, has_unit_variances
from scmrec.features.embed._embedding import Embedding
from scmrec.features.embed._recipes import embed, embed_alone
from scmrec.features.io._peaks import incidence, link_peaks
from scmrec.features.io._sparse import Block

# Fewer shared features than this share of the shorter list, and than this number, match by accident.
_LEAST_SHARE, _ENOUGH = 0.1, 200
# Peaks with fewer equal names than this share were called separately.
_SAME_PEAKS = 0.9
# Peaks of two genome builds or species overlap by chance, in about a tenth of cases.
_LEAST_OVERLAP = 0.2
# No batch effect or choice of cell types makes values this many times as large. Beside z-scores, whose
# size is the same in any subset of the cells, a smaller ratio tells.
_RATIO, _SCALED_RATIO = 10, 2
_GLANCE, _FEWEST_FOR_SCALE = 1000, 10


def prepare_within(query: Assay, reference: Assay, n_comps: int, rng: np.random.Generator) -> Preparation:
    """Joint coordinates; or each side's own, and the reason, if the sides share no features."""
    query, reference = by_coordinates(query, reference)
    assays, shorter = [query, reference], min(len(query.names), len(reference.names))
    *columns, ids = shared_features(query, reference)
    merges = [None, None]
    if query.modality == "atac" and len(ids) < _SAME_PEAKS * shorter:
        overlapping = _merge_overlaps(query, reference)
        if overlapping[0].shape[1] > max(len(ids), _LEAST_OVERLAP * shorter):
            merges, ids = overlapping, np.arange(overlapping[0].shape[1])
            assays, columns = [_merged(*side) for side in zip(assays, merges, strict=True)], [ids, ids]
    notes = {"shared_features": len(ids)}
    if reason := _why_apart(query, reference, len(ids), shorter) or _other_scales(assays, columns):
        alone = [embed_alone(assay, n_comps, rng) for assay in (query, reference)]
        return Preparation(_coordinates(query, reference, alone), "none", notes, [reason])
    _require_same_units(query, reference)
    embeddings = embed(assays, columns, ids, n_comps, rng)
    maps = [
        e if merge is None else _AfterMerge(merge, e) for merge, e in zip(merges, embeddings, strict=True)
    ]
    doubts = _doubts(query) + numbering_doubts(query, reference)
    return Preparation(_coordinates(query, reference, maps), "wasserstein", notes, doubts)


@dataclass(frozen=True)
class _AfterMerge:
    merge: Any
    embedding: Embedding

    def __call__(self, block: Block) -> Floats:
        return self.embedding(block @ self.merge)


def _coordinates(query: Assay, reference: Assay, maps: list[Any]) -> tuple[Floats, Floats]:
    return query.map(maps[0]), reference.map(maps[1])


def _merge_overlaps(query: Assay, reference: Assay) -> list[Any]:
    """For each side, peaks by regions; a region is a chain of overlapping peaks from both sides."""
    from scipy.sparse.csgraph import connected_components

    # In the order of their names, so that the regions do not depend on the files' order.
    orders = [np.argsort(assay.names.to_numpy(), kind="stable") for assay in (query, reference)]
    links = link_peaks(query.names[orders[0]], reference.names[orders[1]])
    chains = connected_components(sparse.block_array([[None, links], [links.T, None]]), directed=False)[1]
    is_region = np.bincount(chains) > 1
    numbers = np.cumsum(is_region) - 1
    return [
        incidence(order[is_region[own]], numbers[own[is_region[own]]], (len(order), int(is_region.sum())))
        for order, own in zip(orders, np.split(chains, [len(query.names)]), strict=True)
    ]


def _merged(assay: Assay, merge: Any) -> Assay:
    return replace(assay, sample=assay.sample @ merge, names=pd.RangeIndex(merge.shape[1]))


def _why_apart(query: Assay, reference: Assay, n_shared: int, shorter: int) -> str | None:
    if n_shared < min(_LEAST_SHARE * shorter, _ENOUGH):
        if query.modality == "atac":
            cure = "Check that both use one genome build and name peaks like chr1:100-200"
        else:
            cure = "Name the column of symbols with gene_symbols=, pair the features with links="
        usual = {"rna": "symbols", "atac": "peaks"}.get(query.modality, "names")
        return (
            f"The query and the reference share {n_shared} features. The query's look like "
            f"{describe(query.names, usual)}, the reference's like {describe(reference.names, usual)}. "
            f'{cure}, or match on geometry alone with mode="gromov".'
        )
    if _has_axes(query) and (_is_centred(query) or _is_centred(reference)):
        return (
            f"The features are axes ({query.names[0]}, ...) that seem to come from one side alone, so equal "
            'names need not mean one axis. Match on geometry alone with mode="gromov", or, if both lie '
            'in one space, align with use_rep="X" and mode="wasserstein".'
        )
    return None


def _other_scales(assays: list[Assay], columns: list[Ints]) -> str | None:
    """Plain values are compared as they are, so those of one side alone must not have been transformed."""
    if any(assay.values.kind != "plain" for assay in assays):
        return None
    rows = [
        assay.sample[:: len(assay.sampled) // _GLANCE + 1][:, own].toarray().astype(np.float64)
        for assay, own in zip(assays, columns, strict=True)
    ]
    rows = [side[side.any(axis=1)] for side in rows]
    if not all(map(len, rows)):
        return None
    sizes = [float(np.median(np.linalg.norm(side, axis=1))) for side in rows]
    ratio, is_scaled = max(sizes) / min(sizes), any(map(_is_standardised, rows))
    # A few cells may lie near the origin by chance.
    if ratio < (_SCALED_RATIO if is_scaled else _RATIO) or min(map(len, rows)) < _FEWEST_FOR_SCALE:
        return None
    return (
        f"The two sides' values are on different scales: a usual cell has length {sizes[0]:.3g} in the query "
        f"and {sizes[1]:.3g} in the reference, as if one alone was scaled or transformed. Transform both "
        'alike, name other values with layer=, or match on geometry alone with mode="gromov".'
    )


def _is_standardised(values: Floats) -> bool:
    return bool(np.median(np.abs(values.mean(axis=0)) + np.abs(values.std(axis=0) - 1)) < 0.15)


def _has_axes(assay: Assay) -> bool:
    return assay.modality == "other" and share_like(assay.names, AXIS) > 0.5


def _is_centred(assay: Assay) -> bool:
    """Whether the mean lies far nearer to 0 than that of a random half of a centred set (0.7 errors)."""
    values = assay.sample[:, :50].toarray().astype(np.float64)
    errors = values.sum(axis=0) / np.maximum(np.linalg.norm(values, axis=0), 1e-300)
    return bool(np.sqrt(np.mean(errors**2)) < 0.25)


def _doubts(query: Assay) -> list[str]:
    if not _has_axes(query):
        return []
    return [
        f"The axes ({query.names[0]}, ...) were taken to be the same on both sides. "
        'If each side was embedded alone, use mode="gromov".'
    ]


def _require_same_units(query: Assay, reference: Assay) -> None:
    for side, other in ((query, reference), (reference, query)):
        if side.modality == "rna" and other.values.proven and not side.values.proven:
            _require_logs_or_counts(side, other)
    if (query.values.kind == "plain") != (reference.values.kind == "plain"):
        plain, counted = (query, reference) if query.values.kind == "plain" else (reference, query)
        raise ValueError(
            f"The {counted.side} holds counts, but the {plain.side} holds intensities or transformed values. "
            'Name a layer of counts with layer=, or, if the units are the same, pass modality="other".'
        )


def _require_logs_or_counts(side: Assay, other: Assay) -> None:
    """To meet counts, values of unknown origin are turned back into counts, which these cannot be."""
    if has_unit_variances(side.sample):
        fault = "has variance 1 in every gene, so it looks scaled"
    elif side.values.kind == "logged" and are_roots(side.sample):
        fault = "holds square roots of counts"
    else:
        return
    raise ValueError(
        f"{side.source.decode.where} {fault}, and does not compare with the {other.side}'s values. Name the "
        f"layer of counts with layer=, or pass {side.side}.raw.to_adata()."
    )
