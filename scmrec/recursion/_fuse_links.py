"""What the comparable coordinates are good for: noisy or precise, calibrated or not, enough or too few."""

import numpy as np

from scmrec._types import Floats
from scmrec.geometry import squared_distances, squared_norms
from scmrec.recursion._fuse_sides import Grouping, Sketch, spread, standardised
from scmrec.recursion._fuse_top import Links, link_cost, link_plan
from scmrec.recursion._search import distances

_PROBES = 256
# Values are noise to a single cell once its nearest partner is this far, in variances of the reference.
# Gene activity and RNA against protein lie at 0.4 and more.
_NOISY = 0.25
# Sides that were centred apart have means this close, in the same unit.
_SAME_MEAN = 0.02
_MOST_BOOST = 1000.0
# Links are too few if they have at most this many axes, and leave a part's partners this far apart,
# in mean distances.
_FEW_AXES = 8
_AMBIGUOUS = 0.35
_SHARP_BLUR = 0.05


def precision(x: Sketch, y: Sketch) -> float:
    """From 0 to 1, how near a cell's comparable coordinates come to those of some reference cell."""
    gap = min(_gaps(x.shared, y.shared, y)[0], _gaps(*_standard(x, y), y)[0])
    return float(np.clip(1 - gap / _NOISY, 0, 1))


def exactness(ours: Floats, theirs: Floats, y: Sketch) -> float:
    """How many times nearer, in squared distance, a partner is than reference cells are to each other.

    This is 1 unless the sides hold the very same cells.
    """
    across, within = _gaps(ours, theirs, y)
    return float(np.clip(within / (2 * across + 1e-12), 1, _MOST_BOOST))


def are_calibrated(x: Sketch, y: Sketch, ours: Grouping, theirs: Grouping) -> bool:
    """Whether the query lies on the reference as it is, and not just because both were centred."""
    origin, size = theirs.masses @ theirs.shared, spread(theirs.shared, theirs.masses)
    misfit = ours.masses @ squared_distances(ours.shared - origin, theirs.shared - origin).min(axis=1)
    apart = squared_norms(ours.masses @ ours.shared - origin) > _SAME_MEAN * size
    return bool(misfit <= _NOISY * size and (apart or _gaps(x.shared, y.shared, y)[0] < _SAME_MEAN))


def are_too_few(ours: Grouping, theirs: Grouping, links: Links) -> bool:
    """Whether places that lie far apart look alike to the links, as they do to one marker gene."""
    if ours.shared.shape[1] > _FEW_AXES:
        return False
    plan = link_plan(link_cost(ours, theirs, links, theirs.masses), ours, theirs, _SHARP_BLUR)
    between = distances(theirs.centres)
    apart = np.sum(plan @ between * plan / ours.masses[:, None])
    return bool(apart > _AMBIGUOUS * (theirs.masses @ between @ theirs.masses))


def _standard(x: Sketch, y: Sketch) -> tuple[Floats, Floats]:
    return standardised(x.shared, x.sample.masses), standardised(y.shared, y.sample.masses)


def _gaps(ours: Floats, theirs: Floats, y: Sketch) -> tuple[float, float]:
    """The usual squared distance to the nearest reference cell, from a query cell and from another of its own."""
    origin, size = (y.sample.masses @ theirs).astype(np.float32), spread(theirs, y.sample.masses) or 1.0
    theirs = theirs - origin
    found = []
    for points, rank in ((ours - origin, 0), (theirs, min(1, len(theirs) - 1))):
        probes = points[:: -(-len(points) // _PROBES)]
        partners = np.argpartition(squared_distances(probes, theirs), rank, axis=1)[:, rank]
        found.append(float(np.median(squared_norms(probes - theirs[partners]))) / size)
    return found[0], found[1]
