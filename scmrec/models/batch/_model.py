"""Two batches: match the genes, take out the batch effect, shape the distances, and check the match."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scmrec._blocks import map_rows, sample_rows
from scmrec._inputs import Settings, Side
from scmrec._joint import GroupCost, JointEmbedding
from scmrec._linalg import Affine
from scmrec._rows import softmax
from scmrec._types import Floats, Ints
from scmrec.geometry import fit_frame
from scmrec.graph import nearest, part_means
from scmrec.models.batch import _distances as distances
from scmrec.models.batch._check import check_match
from scmrec.models.batch._genes import counted_cells, fit_genes
from scmrec.models.batch._mixture import Mixture
from scmrec.models.batch._pool import pool_batches
from scmrec.models.batch._profiles import Profiles, fit_profiles
from scmrec.models.batch._reference import ReferenceMixture, fit_reference, in_order
from scmrec.models.batch._shift import Shift, draw_sample, expected_shares, fit_shift

_SAMPLE = 4096
# Query cells whose distance to the reference is measured.
_PROBES = 96
# A correction that leaves cells this many times further from the reference, in squared distance, is
# dropped: the sides hold the very same cells.
_WORSE = 2.0
# Reference cells for each query cell: as many as a coupling may hold, since the vote gains from each.
_ENTRIES = 30


@dataclass(frozen=True)
class BatchModel:
    """A reference whose batches are merged, and its mixture in the coordinates of `frame`."""

    frame: Affine
    pooled: Floats
    mixture: ReferenceMixture
    #: The group of each reference cell; -1 for one without a label.
    members: Ints
    #: The groups' expression, where the reference came with counts.
    profiles: Profiles | None
    quality: Floats | None


def fit(reference: Side, frame: Affine, settings: Settings, rng: np.random.Generator) -> BatchModel:
    """Merge the reference's batches, and describe it as a mixture."""
    pooled = pool_batches(reference, frame, settings.partitioner, rng)
    known = fit_reference(
        pooled, np.flatnonzero(reference.is_cell), reference.labels, frame, settings.partitioner, rng
    )
    members, profiles = known.groups_of(reference.labels), None
    if members is None:
        members = _nearest_of(pooled, frame, known.groups.means)
    if reference.counts is not None:
        rows = counted_cells(reference)
        rows = rows[members[rows] >= 0]
        parts = (
            Mixture.unshifted(known.parts).responsibilities(frame(pooled[rows]), members[rows]).argmax(axis=1)
        )
        profiles = fit_profiles(reference.counts[rows], parts, known.parts.owners)
    return BatchModel(frame, pooled, known, members, profiles, reference.quality)


def common_frame(sides: Sequence[Side], rng: np.random.Generator) -> Affine:
    """Principal coordinates that span all these sides."""
    return fit_frame([side.values[_some_cells(side, rng)] for side in sides], rng)


def align(
    query: Side, model: BatchModel, rng: np.random.Generator, lent: Side | None = None
) -> JointEmbedding:
    """Embed a query that shares the reference's coordinates, up to a batch effect.

    `lent` is the query followed by further cells, which only help to match the genes.
    """
    frame, known = model.frame, model.mixture
    whole = query if lent is None else lent
    anchors = known.groups_of(whole.labels)
    counted = counted_cells(whole)
    is_own = counted < len(query)
    if model.profiles is None or not is_own.any():
        sample = draw_sample(query.values, np.flatnonzero(query.is_cell), anchors, frame, rng)[1]
        return _embed(query, model, fit_shift(sample, known, frame), rng)

    cells, anchored = frame(whole.values[counted]), None if anchors is None else anchors[counted]
    genes = fit_genes(whole.counts[counted], cells, anchored, model.profiles, known.groups.proportions, rng)
    rows, sample = draw_sample(query.values, counted[is_own], anchors, frame, rng)
    shift = fit_shift(sample, known, frame, genes.guess(counted.searchsorted(rows), sample.anchors))
    joint = _embed(query, model, shift, rng)

    owners, sizes = known.parts.owners, np.bincount(genes.clusters)
    posterior = softmax(shift.mixture.scores(cells, anchored) + genes.likelihoods[:, owners])
    check = check_match(
        genes.sums, sizes, part_means(posterior, genes.clusters, len(sizes)), owners, model.profiles
    )
    clusters = _nearest_of(query.values, frame, part_means(cells, genes.clusters, len(sizes)))
    clusters[counted[is_own]] = genes.clusters[is_own]
    tags = np.full(len(query), -1, np.int32)
    tags[counted[is_own]] = np.flatnonzero(is_own)
    return replace(
        joint,
        group_cost=GroupCost(np.pad(-genes.likelihoods, (0, 1)), tags, model.members),
        agreement=check.agreement.astype(np.float32)[clusters],
        notes={**joint.notes, "marker_correlation": check.correlation},
        doubts=check.doubts,
    )


def _embed(query: Side, model: BatchModel, shift: Shift, rng: np.random.Generator) -> JointEmbedding:
    """Both sides in the space of a regularised LDA, with the shift taken out of the query."""
    frame, pooled, known, members = model.frame, model.pooled, model.mixture, model.members
    corrected = shift.remove(query.values, known.groups_of(query.labels))
    lda = distances.regularised_lda(shift.noise, shift.evidence)
    space, means = frame.then(lda), known.groups.means @ lda
    x = replace(space, origin=space.origin + frame.undo(shift.unproven))(corrected)
    y = space(pooled)

    probes = _probes(query, rng)
    gap, gap_before = distances.median_gaps([x[probes], space(query.values[probes])], y, members, rng)
    if is_worse := gap > _WORSE * gap_before:
        x, corrected, gap = space(query.values), query.values, gap_before
    shrinkage, bandwidth = distances.shrinkage_and_epsilon(distances.looseness(gap, y, members, means, rng))
    distances.shrink_to_centroids(y, members, means, shrinkage)
    return JointEmbedding(
        x,
        y,
        bandwidth=bandwidth,
        prior=distances.priors(members, expected_shares(shift, known.groups, len(query)))
        * (1 if model.quality is None else model.quality + 1e-6),
        max_partners=_ENTRIES,
        shown=(corrected, pooled),
        notes={"correction": 0.0 if is_worse else shift.strength, "pull": shrinkage},
    )


def _some_cells(side: Side, rng: np.random.Generator) -> Ints:
    rows = np.flatnonzero(side.is_cell)
    return rows[sample_rows(len(rows), _SAMPLE, rng)]


def _probes(query: Side, rng: np.random.Generator) -> Ints:
    rows = in_order(query.values, _some_cells(query, rng))
    return rows[:: -(-len(rows) // _PROBES)]


def _nearest_of(values: Floats, frame: Affine, centres: Floats) -> Ints:
    return map_rows(lambda rows: nearest(frame(values[rows]), centres.astype(np.float32)), *values.shape)
