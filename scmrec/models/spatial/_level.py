"""Two slices at one resolution, and the evidence that a placement of the query on the reference is right."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scmrec._types import Floats
from scmrec.models.spatial._field import Field, one_a_voxel
from scmrec.models.spatial._slice import Slice

# No two sections agree better than this squared correlation; smooth gradients would, by chance.
_CEILING = 0.95
# Added to a component's variance in the overlap, which is 1 in a whole slice: a flat region shows nothing.
_FLAT = 0.02
_MOST_PROBES = 2**14


@dataclass(frozen=True)
class Comparison:
    """Each component's regression of the query on the reference, for a stack of placements.

    Its slope and offset are free, which takes up what is left of a batch effect.
    """

    #: `(placements, probes)`: from 0 to 1, how far each probe lies on the reference.
    overlap: Floats
    #: `(placements, 1, components)`: the query's and the reference's means and standard deviations in
    #: the overlap, and their correlation, which is at least 0.
    means: tuple[Floats, Floats]
    deviations: tuple[Floats, Floats]
    correlation: Floats

    @property
    def information(self) -> Floats:
        """The mutual information of the two fields in the overlap, in nats."""
        return np.asarray(-np.log(self.unexplained).sum(axis=(1, 2)))

    @property
    def evidence(self) -> Floats:
        """The mean log likelihood ratio of a probe, against slices that are independent."""
        return np.asarray(self.overlap.mean(axis=1) * self.information)

    @property
    def unexplained(self) -> Floats:
        """The residuals' standard deviation, as a share of the query's."""
        return np.asarray(np.sqrt(1 - _CEILING * self.correlation**2))

    def scores(self, f: Floats, g: Floats) -> tuple[Floats, Floats]:
        """The query's field `f` in standard units: alone, and as residuals given the reference's `g`."""
        alone, other = ((v - m) / d for v, m, d in zip((f, g), self.means, self.deviations, strict=True))
        return alone, (alone - self.correlation * other) / self.unexplained


@dataclass(frozen=True)
class Level:
    """Both slices' fields at one pitch, and probes that are spread evenly over the query."""

    query: Field
    reference: Field
    probes: Floats
    #: The query's field at the probes.
    own: Floats
    #: Each component's weight in a Gauss-Newton step.
    weights: Floats

    @classmethod
    def of(cls, query: Slice, reference: Slice, pitch: float) -> Self:
        """The level of two slices that are in the same units."""
        probes = query.positions[np.sort(one_a_voxel(query.positions, pitch))[:_MOST_PROBES]]
        field = query.field(pitch)
        return cls(field, reference.field(pitch), probes, field.at(probes), query.strengths)

    @property
    def pitch(self) -> float:
        """The distance between the fields' nodes."""
        return self.query.grid.pitch

    def compare(self, places: Floats) -> Comparison:
        """Compare the slices with the probes at `places`, of shape `(placements, probes, axes)`."""
        return _regress(self.own, self.reference.at(places))

    def linearise(self, places: Floats) -> tuple[Floats, Floats]:
        """For each probe, the descent direction of its squared residuals, and their curvature.

        The shapes are `(placements, probes, axes)`, and that with one more dimension of axes. The overlap
        is held fixed: its pull would slide a slice along its layers, or shrink it into the other.
        """
        seen = self.reference.at(places)
        found = _regress(self.own, seen)
        residuals = found.scores(self.own[:, :-1], seen[..., :-1])[1]
        slopes = found.correlation / (found.deviations[1] * found.unexplained)
        jacobian = self.reference.gradient(places)[..., :-1, :] * slopes[..., None]
        weighted = np.swapaxes(jacobian, -1, -2) * (found.overlap[..., None, None] * self.weights)
        return (weighted @ residuals[..., None])[..., 0], weighted @ jacobian


def overlap_of(own: Floats, seen: Floats) -> Floats:
    """From the query's field at some points and the reference's at their places, how far each overlaps."""
    return np.asarray(np.minimum(seen[..., -1] / (own[..., -1] + 1e-6), 1) ** 2)


def _regress(own: Floats, seen: Floats) -> Comparison:
    overlap = overlap_of(own, seen)
    shares = (overlap / (overlap.sum(axis=1, keepdims=True) + 1e-9))[:, None]
    means = shares @ own[:, :-1], shares @ seen[..., :-1]
    f, g = own[:, :-1] - means[0], seen[..., :-1] - means[1]
    deviations = np.sqrt(shares @ (f * f) + _FLAT), np.sqrt(shares @ (g * g) + _FLAT)
    correlation = np.maximum(shares @ (f * g), 0) / (deviations[0] * deviations[1])
    return Comparison(overlap, means, deviations, correlation)
