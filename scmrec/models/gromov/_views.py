"""One side as the search sees it: a sample, in parts, under one metric or several."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scmrec._inputs import Side
from scmrec._linalg import Affine, standardised, standardiser
from scmrec._types import Floats
from scmrec.geometry import Geodesics, Geometry, Points, build_geometry, coordinates, unit_rows
from scmrec.models._clusters import Clusters
from scmrec.models._sample import Sample, take_sample
from scmrec.partition import Partitioner, fit_parts

# Enough to see a type that holds half a percent of the cells.
_SAMPLE = 3072
# metric="auto" counts hops on a narrow and on a wide graph, from this many landmarks.
_NEIGHBORS = (10, 30)
_LANDMARKS = 96


@dataclass(frozen=True)
class Normalisation:
    """Turns any rows of a side into coordinates that are near the origin and of about unit size."""

    standard: Affine
    #: Whether rows first get length 1, which cancels each cell's depth.
    directions: bool = False

    def __call__(self, rows: Floats) -> Floats:
        return self.standard(unit_rows(rows) if self.directions else rows)


class View(NamedTuple):
    """A sample's coordinates under one metric."""

    name: str
    points: Floats
    #: False for the hop counts of `metric="auto"`, which shrink with density and so show no groups.
    straight: bool = True


@dataclass(frozen=True)
class ClusteredSide:
    """A side's sample, cut into parts that all of its views share."""

    geometry: Geometry
    #: Coordinates of all cells.
    points: Floats
    sample: Sample
    #: The normalisations that were tried.
    frames: list[Normalisation]
    views: list[View]
    #: The sample's parts, which all views share.
    clusters: Clusters
    #: In fused mode, the sample's coordinates that are comparable across the sides.
    shared: Floats | None
    #: Whether the cells are given by their positions.
    positions: bool

    def view(self, index: int) -> View:
        """A side with one metric sets it against every view of the other side."""
        return self.views[index % len(self.views)]

    def blend(self, shares: Floats) -> Floats:
        """The sample's coordinates whose squared distances are the views' own, mixed in these shares."""
        if len(self.views) == 1:
            return self.views[0].points
        return np.hstack(
            [self.view(index).points * float(share) ** 0.5 for index, share in enumerate(shares)]
        )


def cluster_side(
    side: Side, partitioner: Partitioner, n_parts: int, rng: np.random.Generator
) -> ClusteredSide:
    """Sample a side, take its views, and partition it."""
    automatic = side.metric == "auto"
    geometry = Points(side.values) if automatic else build_geometry(side.values, side.metric, rng)
    points = coordinates(geometry, rng)
    sample = take_sample(points, side.weights, side.labels, _SAMPLE, rng)
    rows = points[sample.rows]
    frames = [Normalisation(standardiser(rows))]
    if automatic:
        # A position's direction from the origin says nothing.
        frames += [] if side.positions else [Normalisation(standardiser(unit_rows(rows)), True)]
        views = _automatic_views([frame(rows) for frame in frames], rng)
    else:
        views = [View(side.metric if isinstance(side.metric, str) else "callable", frames[0](rows))]
    all_views = np.hstack([view.points for view in views])
    clusters = Clusters.of(all_views, fit_parts(partitioner, all_views, n_parts, rng).labels, sample.masses)
    shared = None if side.shared is None else side.shared[sample.rows]
    return ClusteredSide(geometry, points, sample, frames, views, clusters, shared, side.positions)


def _automatic_views(framed: list[Floats], rng: np.random.Generator) -> list[View]:
    views = []
    for name, points in zip(("euclidean", "cosine"), framed, strict=False):
        views.append(View(name, points))
        for k in _NEIGHBORS:
            hops = coordinates(Geodesics(points, k, hops=True, rng=rng), rng, n_landmarks=_LANDMARKS)
            views.append(View(f"{name} hops ({k})", standardised(hops), straight=False))
    if len(framed) > 1:
        views.append(View("centred cosine", unit_rows(framed[1])))
    return views
