"""Wasserstein mode's top level: take out the batch effect, then shape the distances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scmrec._blocks import map_rows, sample_rows
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import Affine
from scmrec._types import Floats, Ints
from scmrec.geometry import fit_frame
from scmrec.graph import nearest
from scmrec.models.batch import _distances as distances
from scmrec.models.batch._pool import pool_batches
from scmrec.models.batch._reference import ReferenceMixture, fit_reference, in_order
from scmrec.models.batch._shift import fit_shift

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


def fit(reference: Side, frame: Affine, settings: Settings, rng: np.random.Generator) -> BatchModel:
    """Merge the reference's batches, and describe it as a mixture."""
    pooled = pool_batches(reference, frame, settings.partitioner, rng)
    known = fit_reference(pooled, np.arange(len(pooled)), reference.labels, frame, settings.partitioner, rng)
    return BatchModel(frame, pooled, known, _members(pooled, reference.labels, known, frame))


def common_frame(sides: Sequence[Side], rng: np.random.Generator) -> Affine:
    """Principal coordinates that span all these sides."""
    return fit_frame([side.values[sample_rows(len(side), _SAMPLE, rng)] for side in sides], rng)


def align(query: Side, model: BatchModel, rng: np.random.Generator) -> JointEmbedding:
    """Embed a query that shares the reference's coordinates, up to a batch effect."""
    frame, pooled, known, members = model.frame, model.pooled, model.mixture, model.members
    anchors = known.groups_of(query.labels)
    shift = fit_shift(query.values, anchors, known, frame, rng)
    corrected = shift.remove(query.values, anchors)

    lda = distances.regularised_lda(known.groups, shift.noise, shift.evidence)
    space, means = frame.then(lda), known.groups.means @ lda
    x = replace(space, origin=space.origin + frame.undo(shift.unproven))(corrected)
    y = space(pooled)

    probes = _probes(query.values, rng)
    gap, gap_before = distances.median_gaps([x[probes], space(query.values[probes])], y, members, rng)
    if is_worse := gap > _WORSE * gap_before:
        x, corrected, gap = space(query.values), query.values, gap_before
    shrinkage, bandwidth = distances.shrinkage_and_epsilon(distances.looseness(gap, y, members, means, rng))
    distances.shrink_to_centroids(y, members, means, shrinkage)
    return JointEmbedding(
        x,
        y,
        bandwidth=bandwidth,
        prior=distances.priors(members, shift.composition),
        max_partners=_ENTRIES,
        shown=(corrected, pooled),
        notes={"correction": 0.0 if is_worse else shift.strength, "pull": shrinkage},
    )


def _probes(values: Floats, rng: np.random.Generator) -> Ints:
    rows = in_order(values, sample_rows(len(values), _SAMPLE, rng))
    return rows[:: -(-len(rows) // _PROBES)]


def _members(values: Floats, labels: Ints | None, known: ReferenceMixture, frame: Affine) -> Ints:
    """The group of each reference cell: that of its label, or else the nearest."""
    members = known.groups_of(labels)
    if members is not None:
        return members
    means = known.groups.means.astype(np.float32)
    return map_rows(lambda rows: nearest(frame(values[rows]), means), *values.shape)
