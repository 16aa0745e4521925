"""One side as fused mode sees it: a sample with coordinates of both kinds, and its parts."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from scmrec._inputs import Side
from scmrec._linalg import (
    Affine,
    principal_variances,
    squared_norms,
    standardised,
    standardiser,
    total_variance,
    wiener_gains,
)
from scmrec._types import Floats, Ints
from scmrec.geometry import Geometry, Points, build_geometry, coordinates
from scmrec.models._sample import Sample, take_sample

# Single cells are noisy here, so it takes more of them than on geometry alone to see a rare type.
_SAMPLE = 12_000
# In this many dimensions, metric="auto" takes the trailing ones for noise.
_MANY_AXES = 16
# An axis's noise, as a share of the lower quartile of the variances. Under 1, a flat spectrum stays flat.
_NOISE = 0.9
# Shallow cells lie nearer the origin. Dividing by this power of the length undoes part of that; all
# of it would blow up the commonest type, which lies at the origin by right.
_LENGTH_POWER = 0.5


@dataclass(frozen=True)
class Denoiser:
    """Brings a side's own coordinates to the origin and to a mean square of 1."""

    #: For metric="auto", onto the principal axes, each shrunk by its share of noise.
    axes: Affine
    length_power: float = 0.0
    size: float = 1.0

    def __call__(self, rows: Floats) -> Floats:
        rows = self.axes(rows)
        rows /= self.size * np.maximum(squared_norms(rows), 1e-12)[:, None] ** (self.length_power / 2)
        return rows


@dataclass(frozen=True)
class SampledSide:
    """A side, and the sample that stands for it."""

    geometry: Geometry
    positions: bool
    #: Of all cells: own coordinates before the frame, comparable ones, and label codes.
    all_own: Floats
    all_shared: Floats
    all_labels: Ints | None
    frame: Denoiser
    sample: Sample
    #: Of the sample: own coordinates in the frame, and comparable ones.
    own: Floats
    shared: Floats
    #: Its sparse linked features, with empty rows where they are not known; None if none are.
    features: Any


def sample_side(side: Side, rng: np.random.Generator) -> SampledSide:
    """Sample a side and bring its geometry into coordinates."""
    assert side.shared is not None
    automatic = side.metric == "auto"
    geometry = Points(side.values) if automatic else build_geometry(side.values, side.metric, rng)
    own = coordinates(geometry, rng)
    sample = take_sample(cast(Floats, _Joined(own, side.shared)), _chances(side), side.labels, _SAMPLE, rng)
    features = None if side.counts is None else side.counts[sample.rows]
    rows = own[sample.rows]
    frame = _fit_frame(rows, sample.masses, denoise=automatic and min(rows.shape) >= _MANY_AXES)
    return SampledSide(
        geometry,
        side.positions,
        own,
        side.shared,
        side.labels,
        frame,
        sample,
        frame(rows),
        side.shared[sample.rows],
        features if features is not None and features.nnz else None,
    )


def are_measured(*sides: SampledSide) -> bool:
    """Whether the linked features of all these sides are known, and none is a map of positions."""
    return all(side.features is not None and not side.positions for side in sides)


def _chances(side: Side) -> Floats:
    """The cells' weights. A large side is drawn from the cells whose features are known."""
    if side.counts is None or len(side) <= _SAMPLE or not side.counts.nnz:
        return side.weights
    weights = side.weights * (np.diff(side.counts.indptr) > 0)
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class _Joined:
    """Two tables side by side, joined only in the rows that are read. Cells are equal if both agree."""

    first: Floats
    second: Floats

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: Ints) -> Floats:
        return np.hstack([standardised(table[rows]) for table in (self.first, self.second)])


def _fit_frame(rows: Floats, masses: Floats, *, denoise: bool) -> Denoiser:
    standard = standardiser(rows, masses)
    if not (denoise and total_variance(rows, masses)):
        return Denoiser(standard)
    variances, vectors = principal_variances(standard(rows), masses)
    gains = wiener_gains(variances, _NOISE * max(float(np.quantile(variances, 0.25)), 1e-12))
    frame = Denoiser(standard.then((vectors * gains)[:, gains > 0]), _LENGTH_POWER)
    return replace(frame, size=total_variance(frame(rows), masses) ** 0.5 or 1.0)
