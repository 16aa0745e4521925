"""Two sides that measure different things: a space for each, and a third from their links."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scmrec._blocks import parallel_map
from scmrec._types import Floats, Ints
from scmrec.features._joint import prepare_joint
from scmrec.features._within import prepare_within
from scmrec.features.detect._assay import Assay, Preparation
from scmrec.features.detect._shared import feature_ids, shared_features
from scmrec.features.embed._embedding import Embedding, SideBySide
from scmrec.features.embed._normalise import Normaliser, detections, normaliser
from scmrec.features.embed._recipes import embed_alone
from scmrec.features.io._tables import TableSource
from scmrec.features.links._find import POSITION_NAMES, find_links
from scmrec.features.links._space import fit_link_space

# Positions with fewer features than this are a map with a few markers, not an expression data set.
_MARKERS = 20
# Within one modality, this many links, or half of either side's features, make one joint space.
_ENOUGH_FOR_ONE_SPACE = 200
# Links that lead shuffled ones by this many standard deviations need no search for a fault.
_CLEAR_LEAD = 8


def is_map(assay: Assay) -> bool:
    """Whether a side is positions in `obsm["spatial"]`, with no more than a few markers."""
    return assay.positions is not None and len(assay.names) < _MARKERS


def prepare_linked(
    query: Assay,
    reference: Assay,
    *,
    genes: TableSource | None,
    links: TableSource | None,
    n_comps: int,
    rng: np.random.Generator,
) -> Preparation:
    """Each side's own coordinates and, if any features are linked, comparable ones."""
    assays = [query, reference]
    if links is None and genes is None and _one_panel(query, reference):
        return prepare_within(query, reference, n_comps, rng)
    weights, diagnose = find_links(query, reference, genes, links)
    if _one_space(query, reference, weights):
        return _prepare_renamed(assays, weights, n_comps, rng)
    owns = [_own(assay, n_comps, own_rng) for assay, own_rng in zip(assays, rng.spawn(2), strict=True)]
    sampled = list(parallel_map(lambda i: owns[i].of_sample(assays[i]), range(2)))
    space = fit_link_space(assays, [own.normalise for own in owns], sampled, weights, n_comps, rng)
    if space is None:
        first, second = (own.of_all(assay, None)[0] for own, assay in zip(owns, assays, strict=True))
        return Preparation((first, second), "gromov", {"linked_features": 0}, [_no_links(query, reference)])
    doubts = space.doubts + ([] if space.notes.get("link_lead", 0) >= _CLEAR_LEAD else diagnose())
    (x, xs), (y, ys) = map(_Own.of_all, owns, assays, space.maps)
    return Preparation((x, y), "fused", space.notes, doubts, (xs, ys), space.features)


@dataclass(frozen=True)
class _Own:
    """How a side gets coordinates of its own: by an embedding, or else from its positions."""

    embedding: Embedding | None
    normalise: Normaliser

    def of_sample(self, assay: Assay) -> Floats:
        return _positions(assay)[assay.sampled] if self.embedding is None else self.embedding(assay.sample)

    def of_all(self, assay: Assay, linked: Embedding | None) -> tuple[Floats, Floats]:
        """Own and linked coordinates, from one pass over the matrix."""
        maps = tuple(each for each in (self.embedding, linked) if each is not None)
        both = assay.map(SideBySide(maps)) if maps else np.empty((assay.source.shape[0], 0))
        split = both.shape[1] - (0 if linked is None else linked(assay.sample[:1]).shape[1])
        own = _positions(assay) if self.embedding is None else np.ascontiguousarray(both[:, :split])
        shared = both[:, split:].astype(np.float32)
        shared[np.isnan(own[:, 0])] = np.nan
        return own, shared


def _own(assay: Assay, n_comps: int, rng: np.random.Generator) -> _Own:
    if is_map(assay):
        # A few markers are no measure of a cell's depth.
        logs = assay.values.kind != "plain"
        return _Own(None, Normaliser("none", base=normaliser(assay).base) if logs else Normaliser("plain"))
    axes = np.flatnonzero(assay.names.str.casefold().isin(POSITION_NAMES))
    if assay.modality == "other" and len(axes) >= 2:
        return _Own(Embedding(Normaliser("plain"), axes, has_origin=True), Normaliser("plain"))
    embedding = embed_alone(assay, n_comps, rng)
    return _Own(embedding, embedding.normalise)


def _positions(assay: Assay) -> Floats:
    positions = np.array(assay.positions, np.float64).reshape(assay.source.shape[0], -1)
    if not np.isfinite(positions).all():
        raise ValueError(f'{assay.side}.obsm["spatial"] holds NaN or infinite values. Remove those cells.')
    return positions


def _one_panel(query: Assay, reference: Assay) -> bool:
    """Two runs of one small panel are two batches, whether or not they have positions too."""
    longer = max(len(query.names), len(reference.names))
    return query.modality == reference.modality and 2 * len(shared_features(query, reference)[2]) > longer


def _one_space(query: Assay, reference: Assay, weights: csr_array) -> bool:
    """Whether the links only translate names, as orthologues do."""
    kinds = {(assay.modality, assay.values.kind == "plain") for assay in (query, reference)}
    if len(kinds) > 1 or query.modality == "other" or is_map(query) or is_map(reference):
        return False
    enough = min(_ENOUGH_FOR_ONE_SPACE, max(weights.shape) / 2)
    return bool(min(len(np.unique(side)) for side in weights.nonzero()) >= enough and weights.min() >= 0)


def _prepare_renamed(
    assays: list[Assay], weights: csr_array, n_comps: int, rng: np.random.Generator
) -> Preparation:
    columns = _one_to_one(assays, weights)
    made = prepare_joint(assays, columns, feature_ids(assays[1])[columns[1]], n_comps, rng)
    return replace(made, notes=made.notes | {"linked_features": len(columns[0])})


def _one_to_one(assays: list[Assay], weights: csr_array) -> list[Ints]:
    """Of a feature's several partners the heaviest link counts, and among equals the most detected."""
    links = weights.tocoo()
    detected = detections(assays[0].sample)[links.row] * detections(assays[1].sample)[links.col]
    pairs = pd.DataFrame({"row": links.row, "column": links.col}).iloc[np.lexsort((-detected, -links.data))]
    pairs = pairs.drop_duplicates("row").drop_duplicates("column").sort_values("column")
    return [pairs["row"].to_numpy(), pairs["column"].to_numpy()]


def _no_links(query: Assay, reference: Assay) -> str:
    return (
        f"No varying feature of the query ({query.modality}) is linked to one of the reference "
        f"({reference.modality}), so they are matched on geometry alone, which is often ambiguous. Give "
        "mrec_prepare genes= (gene coordinates, for peaks) or links= (pairs of features); links tell nothing "
        "of a single cell or of identical ones."
    )
