"""One side as fused mode sees it: a sample with coordinates of both kinds, and its parts."""

from dataclasses import dataclass

import numpy as np

from scmrec._types import Floats, Ints
from scmrec.geometry import Geometry, Points, build_geometry, coordinates, squared_norms
from scmrec.partition import fit_parts, nearest, part_means
from scmrec.recursion._gromov_sample import Sample, take_sample
from scmrec.recursion._inputs import Settings, Side

_SAMPLE = 8192
_PARTITIONED = 4096
_MOST_PARTS = 64
# Labels that no part stands for get parts of their own, up to this many in all.
_MOST_LABEL_PARTS = 192
# In this many dimensions, metric="auto" takes the trailing ones for noise.
_MANY_AXES = 16
# The noise of an axis, as a share of the lower quartile of the variances. Under 1, a flat spectrum stays flat.
_NOISE = 0.9
# Shallow cells lie nearer the origin. Dividing by this power of the length undoes part of that; all
# of it would blow up the commonest type, which lies at the origin by right.
_LENGTH_POWER = 0.5


@dataclass(frozen=True)
class Frame:
    """Brings a side's own coordinates to the origin and to a mean square of 1."""

    origin: Floats
    size: float = 1.0
    #: For metric="auto", the principal axes, each shrunk by its share of noise.
    axes: Floats | None = None

    def __call__(self, rows: Floats) -> Floats:
        rows = rows - self.origin
        if self.axes is not None:
            rows = rows @ self.axes
            rows /= np.maximum(squared_norms(rows), 1e-12)[:, None] ** (_LENGTH_POWER / 2)
        rows /= self.size
        return rows


@dataclass(frozen=True)
class Sketch:
    """A side, and the sample that stands for it."""

    geometry: Geometry
    #: Own coordinates of all cells, before the frame.
    points: Floats
    frame: Frame
    sample: Sample
    #: The sample's own coordinates, in the frame.
    own: Floats
    #: The sample's comparable coordinates.
    shared: Floats


@dataclass(frozen=True)
class Grouping:
    """The parts of a sketch."""

    #: The part of each cell of the sample.
    members: Ints
    masses: Floats
    #: Each part's mean own coordinates and, on a labelled reference, its share of each label.
    centres: Floats
    #: The mean squared distance of a cell from its part's centre.
    radius: float
    #: Each part's mean comparable coordinates.
    shared: Floats


def sketch(side: Side, rng: np.random.Generator) -> Sketch:
    """Sample a side and bring its geometry into coordinates."""
    assert side.shared is not None
    automatic = side.metric == "auto"
    geometry = Points(side.values) if automatic else build_geometry(side.values, side.metric, rng)
    points = coordinates(geometry, rng)
    sample = take_sample(_Joined(points, side.shared), side.weights, side.labels, _SAMPLE, rng)  # type: ignore[arg-type]
    rows = points[sample.rows]
    frame = _fit_frame(rows, sample.masses, denoise=automatic and min(rows.shape) >= _MANY_AXES)
    return Sketch(geometry, points, frame, sample, frame(rows), side.shared[sample.rows])


def group(
    side: Sketch, marks: Floats, link_weight: float, settings: Settings, rng: np.random.Generator
) -> Grouping:
    """Cut a sketch into parts. `marks` has a column for each label, and may have none."""
    weights = side.sample.masses
    shaped = np.hstack([side.own, marks])
    points = shaped
    if link_weight > 0:
        points = np.hstack([shaped, standardised(side.shared, weights) * link_weight**0.5])
    limit = settings.n_clusters or getattr(settings.matcher, "max_points", None)
    n_parts = limit or int(np.clip(len(points) ** 0.5, 4, _MOST_PARTS))
    step = -(-len(points) // max(_PARTITIONED, 2 * n_parts))
    parts = fit_parts(settings.partitioner, points[::step], n_parts, rng)
    members = parts.labels if step == 1 else nearest(points, parts.centres)
    if marks.shape[1] and not limit:
        members = _with_every_label(members, marks)
    members = np.unique(members, return_inverse=True)[1]
    masses = np.bincount(members, weights)
    centres, shared = (part_means(each, members, len(masses), weights) for each in (shaped, side.shared))
    return Grouping(
        members, masses, centres, float(weights @ squared_norms(shaped - centres[members])), shared
    )


def spread(points: Floats, masses: Floats) -> float:
    """The mean squared distance from the mean."""
    return float(masses @ squared_norms(points - masses @ points))


def standardised(points: Floats, masses: Floats) -> Floats:
    """The points around the origin, with a mean square of 1."""
    return np.asarray((points - masses @ points) / (spread(points, masses) ** 0.5 or 1.0), np.float32)


@dataclass(frozen=True)
class _Joined:
    """Two tables side by side, joined only in the rows that are read. Cells are equal if both agree."""

    first: Floats
    second: Floats

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: Ints) -> Floats:
        even = np.full(len(rows), 1 / len(rows))
        return np.hstack([standardised(table[rows], even) for table in (self.first, self.second)])


def _fit_frame(rows: Floats, masses: Floats, *, denoise: bool) -> Frame:
    origin, axes = (masses @ rows).astype(np.float32), None
    if denoise:
        centred = standardised(rows, masses)
        variances, axes = np.linalg.eigh((centred.T * masses) @ centred)
        variances = np.maximum(variances, 1e-12)
        gains = np.maximum(1 - _NOISE * np.quantile(variances, 0.25) / variances, 0)
        axes = (axes * gains / (spread(rows, masses) ** 0.5 or 1.0))[:, gains > 0].astype(np.float32)
    return Frame(origin, spread(Frame(origin, 1.0, axes)(rows), masses) ** 0.5 or 1.0, axes)


def _with_every_label(members: Ints, marks: Floats) -> Ints:
    codes = marks.argmax(axis=1)
    led = part_means(marks, members, int(members.max()) + 1).argmax(axis=1)
    missing = np.setdiff1d(codes, led)[: max(0, _MOST_LABEL_PARTS - len(led))]
    return np.where(np.isin(codes, missing), len(led) + codes, members)
