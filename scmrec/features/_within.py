"""Two sides of one modality, brought into the space of the features that they share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scmrec.features._joint import prepare_joint
from scmrec.features.detect._assay import Assay, Preparation
from scmrec.features.detect._modality import AXIS
from scmrec.features.detect._names import describe, share_like
from scmrec.features.detect._shared import by_coordinates, numbering_doubts, shared_features
from scmrec.features.detect._units import other_scales, require_same_units
from scmrec.features.embed._recipes import embed_alone
from scmrec.features.io._peaks import incidence, link_peaks

# Fewer shared features than this share of the shorter list, and than this number, match by accident.
_LEAST_SHARE, _ENOUGH = 0.1, 200
# Peaks with fewer equal names than this share were called separately.
_SAME_PEAKS = 0.9
# Peaks of two genome builds or species overlap by chance, in about a tenth of cases.
_LEAST_OVERLAP = 0.2


def prepare_within(query: Assay, reference: Assay, n_comps: int, rng: np.random.Generator) -> Preparation:
    """Joint coordinates; or each side's own, and the reason, if the sides share no features."""
    query, reference = by_coordinates(query, reference)
    assays, shorter = [query, reference], min(len(query.names), len(reference.names))
    *columns, ids = shared_features(query, reference)
    if query.modality == "atac" and len(ids) < _SAME_PEAKS * shorter:
        overlapping = _merge_overlaps(query, reference)
        if overlapping[0].shape[1] > max(len(ids), _LEAST_OVERLAP * shorter):
            ids = np.arange(overlapping[0].shape[1])
            assays, columns = [_merged(*side) for side in zip(assays, overlapping, strict=True)], [ids, ids]
    if reason := _why_apart(query, reference, len(ids), shorter) or other_scales(assays, columns):
        x, y = (assay.map(embed_alone(assay, n_comps, rng)) for assay in (query, reference))
        return Preparation((x, y), "none", {"shared_features": len(ids)}, [reason])
    require_same_units(query, reference)
    made = prepare_joint(assays, columns, ids, n_comps, rng)
    return replace(made, doubts=_doubts(query) + numbering_doubts(query, reference))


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
    return replace(assay, sample=assay.sample @ merge, names=pd.RangeIndex(merge.shape[1]), merge=merge)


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
