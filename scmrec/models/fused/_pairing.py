"""Both sides in parts, and how far their comparable coordinates can be taken at their word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scmrec._blocks import map_rows, parallel_map
from scmrec._inputs import Settings
from scmrec._linalg import (
    principal_variances,
    squared_distances,
    squared_norms,
    standardised,
    total_variance,
)
from scmrec._types import Floats, Ints
from scmrec.graph import kmeans, nearest, neighbors, part_means
from scmrec.models._clusters import Clusters
from scmrec.models.fused._sides import SampledSide, are_measured
from scmrec.partition import fit_parts

# The query is partitioned and matched this many times.
_TRIALS = 3
_PARTITIONED = 4096
_FEWEST_PARTS, _MOST_PARTS = 10, 64
# With more labels than this, they are names and not types.
_MOST_LABELS = 192
# Without labels, a cell is in doubt between so many regions of the reference.
_REGIONS = 16
_PROBES = 256
_MOST_EXACTNESS = 1000.0
# Values are noise to a single cell once its nearest partner is this far, in variances of the reference.
# Gene activity against RNA, and RNA against protein, lie beyond.
_NOISY = 0.25
# Sides that were centred apart have means this close, in the same unit.
_SAME_MEAN = 0.02
# A leading axis has this many times the median variance, and parts that see it hold this many times more
# of it than random groups would. It takes parts of a few cells to tell.
_LEADING = 2.5
_CELLS_TO_TELL = 10


@dataclass(frozen=True)
class Pairing:
    """Both sides in parts: the reference once, and the query once for each trial."""

    x: SampledSide
    y: SampledSide
    query_parts: list[Clusters]
    reference_parts: Clusters
    #: The label codes whose shares are the last columns of the reference's centres.
    codes: Ints
    #: From 0 to 1: whether a single cell's comparable values place it, or only a part's mean does.
    precision: float
    #: Above 1 where partners are far nearer in those values than neighbours are: the cells are the same.
    exactness: float
    #: Whether those values have one origin and one scale on both sides already.
    calibrated: bool
    #: Whether they change along each side's own geometry.
    related: bool

    @property
    def is_precise(self) -> bool:
        """Whether a cell's own comparable values say more of its place than its part's plan does."""
        return self.precision > 0.5

    @cached_property
    def reference_links(self) -> Floats:
        """The mean comparable coordinates of each of the reference's parts."""
        return self.reference_parts.means(self.y.shared)

    @property
    def label_shares(self) -> Floats:
        """The reference's parts by `codes`."""
        return self.reference_parts.centres[:, self.y.own.shape[1] :]

    @cached_property
    def groups(self) -> Ints:
        """The group of each of the reference's parts: its leading label, or else its region."""
        if len(self.codes):
            return np.asarray(self.label_shares.argmax(axis=1))
        centres, rng = self.reference_parts.centres, np.random.default_rng(0)
        return np.unique(kmeans(centres, min(_REGIONS, len(centres)), rng), return_inverse=True)[1]

    @property
    def belongs(self) -> Floats:
        """The reference's parts by groups."""
        return np.eye(self.groups.max() + 1, dtype=np.float32)[self.groups]

    @property
    def places(self) -> Floats:
        """The centres of the reference's parts in its own coordinates."""
        return self.reference_parts.centres[:, : self.y.own.shape[1]]

    @property
    def trial_ends(self) -> Ints:
        """Where the stacked parts of the query are cut into trials."""
        return np.cumsum([len(trial) for trial in self.query_parts])[:-1]

    def reference_groups(self) -> Ints:
        """The group of every reference cell; -1 for a label that the sample missed."""
        y = self.y
        if y.all_labels is None or not len(self.codes):
            centres = self.reference_parts.centres
            return self.groups[
                map_rows(lambda rows: nearest(y.frame(y.all_own[rows]), centres), *y.all_own.shape)
            ]
        found = np.minimum(self.codes.searchsorted(y.all_labels), len(self.codes) - 1)
        return np.where((self.codes[found] == y.all_labels) & (found <= self.groups.max()), found, -1)

    def by_cell(self, values: Floats) -> Floats:
        """Values of all the query's parts as trials by sampled cells."""
        trials = zip(np.split(values.astype(np.float32), self.trial_ends), self.query_parts, strict=True)
        return np.stack([own[trial.members] for own, trial in trials])

    @property
    def anchors(self) -> tuple[Ints | None, Ints | None]:
        """The anchors of the query's sample and the leading label of each reference part, to be bound."""
        if not len(self.codes):
            return None, None
        leaders, labels = self.codes[self.label_shares.argmax(axis=1)], self.x.sample.labels
        return np.where(np.isin(labels, leaders), labels, -1), leaders


def pair_up(x: SampledSide, y: SampledSide, settings: Settings, rng: np.random.Generator) -> Pairing:
    """Partition both sides; on the comparable coordinates too, as far as those are precise."""
    codes = np.unique(y.sample.labels)
    if not 1 < len(codes) <= _MOST_LABELS:
        codes = codes[:0]
    as_given, spacing = _gaps(x.shared, y.shared, y.sample.masses, rng)
    xs, ys = (standardised(side.shared, side.sample.masses) for side in (x, y))
    even = _gaps(xs, ys, y.sample.masses, rng)[0]
    precision = 1.0 if settings.exact_links else max(0.0, 1 - min(as_given, even) / _NOISY)

    if are_measured(x, y) and spacing < 2 * as_given:
        # In a few dimensions any cell has a near partner, however noisy its counts.
        precision = 0.0

    jobs = [(y, codes)] + [(x, codes[:0])] * (1 if settings.limits.max_points else _TRIALS)

    def partition(link_weight: float) -> list[Clusters]:
        seeded = zip(jobs, rng.spawn(len(jobs)), strict=True)
        return list(parallel_map(lambda job: _group(*job[0], link_weight, settings, job[1]), seeded))

    reference, *query = partition(precision)
    related = _are_related(x, query[0]) and _are_related(y, reference)
    if not related:
        precision = 1.0
        reference, *query = partition(precision)
    linked = query[0].on(x.shared), reference.on(y.shared)
    calibrated = settings.exact_links or (
        _lies_on(*linked, y) and (as_given < _SAME_MEAN or _means_differ(*linked))
    )
    exactness = float(np.clip(spacing / (2 * as_given + 1e-12), 1, _MOST_EXACTNESS)) if calibrated else 1.0
    return Pairing(x, y, query, reference, codes, precision, exactness, calibrated, related)


def _gaps(query: Floats, reference: Floats, masses: Floats, rng: np.random.Generator) -> tuple[float, float]:
    """The usual squared distance to the nearest reference cell: from a query cell, and from a reference cell.

    Both are in variances of the reference, whose `masses` are given.
    """
    size, found = total_variance(reference, masses) or 1.0, []
    for points, k in ((query, 1), (reference, 2)):
        distances = neighbors(reference, k, queries=points[:: -(-len(points) // _PROBES)], rng=rng)[1]
        found.append(float(np.median(distances[:, -1])) ** 2 / size)
    return found[0], found[1]


def _group(
    side: SampledSide, codes: Ints, link_weight: float, settings: Settings, rng: np.random.Generator
) -> Clusters:
    """A label is one more axis, as long as the side is wide, so that parts keep to one label."""
    weights, marks = side.sample.masses, (side.sample.labels[:, None] == codes).astype(np.float32)
    points = shaped = np.hstack([side.own, marks])
    if link_weight > 0:
        points = np.hstack([shaped, standardised(side.shared, weights) * link_weight**0.5])
    limit = settings.n_clusters or settings.limits.max_points
    n_parts = limit or int(np.clip(len(points) ** 0.5, _FEWEST_PARTS, _MOST_PARTS))
    step = -(-len(points) // max(_PARTITIONED, 2 * n_parts))
    parts = fit_parts(settings.partitioner, points[::step], n_parts, rng)
    members = parts.labels if step == 1 else nearest(points, parts.centres)
    if len(codes) and not limit:
        members = _with_every_label(members, marks)
    return Clusters.of(shaped, np.unique(members, return_inverse=True)[1], weights)


def _with_every_label(members: Ints, marks: Floats) -> Ints:
    """Give a part of its own to each label that leads none."""
    labels, leaders = marks.argmax(axis=1), part_means(marks, members, int(members.max()) + 1).argmax(axis=1)
    return np.where(np.isin(labels, leaders), members, len(leaders) + labels)


def _are_related(side: SampledSide, parts: Clusters) -> bool:
    """False if the comparable coordinates are constant, or have a leading axis that the parts do not see."""
    n_cells, n_parts = len(parts.members), len(parts.masses)
    if n_cells < _CELLS_TO_TELL * n_parts:
        return True
    centred = side.shared - side.sample.masses @ side.shared
    variances, axes = principal_variances(centred, side.sample.masses)
    if 0 < variances[0] < _LEADING * np.median(variances):
        return True
    by_chance = float(variances[0]) * n_parts / n_cells
    return total_variance(parts.means(side.shared) @ axes[:, :1], parts.masses) > _LEADING * by_chance


def _lies_on(query: Clusters, reference: Clusters, y: SampledSide) -> bool:
    """Whether each query part has a reference part nearby, but for the error of its mean."""
    origin, size = reference.masses @ reference.centres, total_variance(reference.centres, reference.masses)
    misfit = query.masses @ squared_distances(query.centres - origin, reference.centres - origin).min(axis=1)
    error = (total_variance(y.shared, y.sample.masses) - size) * len(query.masses) / len(query.members)
    return bool(misfit <= _NOISY * size + 2 * error)


def _means_differ(query: Clusters, reference: Clusters) -> bool:
    apart = squared_norms(query.masses @ query.centres - reference.masses @ reference.centres)
    return bool(apart > _SAME_MEAN * total_variance(reference.centres, reference.masses))
