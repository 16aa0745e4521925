"""The joint space that users see: the reference's own, with each part of the query laid over its partner."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scmrec._linalg import principal_variances, scatter
from scmrec._types import Floats, Ints
from scmrec.models.fused._mixture import Mixture
from scmrec.models.fused._pairing import Pairing

_AXES = 32
# A part's covariance rests on so many more cells with that of all parts.
_PRIOR_CELLS = 10
# An axis with less than this share of the largest variance is none: the query has fewer dimensions.
_FLAT = 1e-4
# An axis is idle under this share of the gain.
_IDLE = 1e-3
# How far a set of cells takes its partner's covariance. At 1 the sides mix a little better, and the query
# loses a quarter of what tells its cells apart.
_RESHAPING = 0.5


@dataclass(frozen=True)
class _Maps:
    """An affine map for each set of cells."""

    linear: Floats
    offsets: Floats

    @classmethod
    def between(cls, x: Floats, in_x: Ints, y: Floats, in_y: Ints) -> Self:
        """They give each set of `x` the mean and the size that it has in `y`, and some of the shape."""
        (origins, spreads), (targets, wanted) = (
            _moments(*side, int(in_y.max()) + 1) for side in ((x, in_x), (y, in_y))
        )
        linear = _power(spreads, -_RESHAPING / 2) @ _power(wanted, _RESHAPING / 2)
        variances = np.sum(spreads @ linear * linear, axis=(1, 2))
        linear *= np.sqrt(np.trace(wanted, axis1=1, axis2=2) / (variances + 1e-12))[:, None, None]
        offsets = targets - np.einsum("kd,kde->ke", origins, linear)
        return cls(linear.astype(np.float32), offsets.astype(np.float32))

    def __call__(self, points: Floats, members: Ints) -> Floats:
        placed = self.offsets[members]
        for k in np.unique(members):
            at = np.flatnonzero(members == k)
            placed[at] += points[at] @ self.linear[k]
        return placed

    def then(self, other: "_Maps", owners: Ints) -> "_Maps":
        """These maps, each followed by that of its owner."""
        return _Maps(self.linear @ other.linear[owners], other(self.offsets, owners))


@dataclass(frozen=True)
class ShownSpace:
    """The maps of both sides into the space."""

    #: From the reference's own coordinates.
    axes: Floats
    #: From the coordinates of the query's mixture, and then for each component.
    rotation: Floats
    maps: _Maps

    def place(self, cells: Floats, components: Ints) -> Floats:
        """The query's cells, which are of these components."""
        return self.maps(cells @ self.rotation, components)


def fit_shown_space(pairing: Pairing, mixture: Mixture) -> ShownSpace:
    """The reference on its principal axes, which know no label, and the query on the same.

    The cells of each component are laid over its part, and then those of each group over the group. So the
    sides mix, and what tells the query's cells apart within a type is kept.
    """
    x, y, parts, groups = pairing.x, pairing.y, pairing.reference_parts.members, pairing.groups
    axes = principal_variances(y.own - y.own.mean(axis=0))[1][:, :_AXES].astype(np.float32)
    cells, targets = mixture.cells(x.own, x.shared), y.own @ axes
    components = mixture.scores(cells).argmax(axis=1)
    rotation = _rotation(mixture.gain @ axes, scatter(cells - mixture.means[components]))
    maps = _Maps.between(turned := cells @ rotation, components, targets, parts)
    by_group = _Maps.between(maps(turned, components), groups[components], targets, groups[parts])
    return ShownSpace(axes, rotation, maps.then(by_group, groups))


def _rotation(gain: Floats, covariance: Floats) -> Floats:
    """The orthogonal map nearest to `gain`. Axes that it leaves idle get the rest of this covariance."""
    variances, vectors = (each[..., ::-1] for each in np.linalg.eigh(covariance))
    # A sign that does not depend on the solver.
    vectors = vectors * np.sign(vectors.sum(axis=0) + 1e-12)
    weighted = (vectors * np.sqrt(np.maximum(variances, 0))).T @ gain
    weighted += (_IDLE * np.linalg.norm(weighted) + 1e-12) * np.eye(*weighted.shape)
    left, _, right = np.linalg.svd(weighted, full_matrices=False)
    return np.asarray(vectors @ left @ right, np.float32)


def _moments(points: Floats, members: Ints, n_parts: int) -> tuple[Floats, Floats]:
    """Each part's mean and covariance. One without points has those of all."""
    parts = [points[members == k] for k in range(n_parts)]
    means = np.array([(own if len(own) else points).mean(axis=0) for own in parts])
    prior = _PRIOR_CELLS * scatter(points - means[members])
    covariances = [
        ((own - mean).T @ (own - mean) + prior) / (len(own) + _PRIOR_CELLS)
        for own, mean in zip(parts, means, strict=True)
    ]
    return means, np.array(covariances)


def _power(covariances: Floats, exponent: float) -> Floats:
    variances, axes = np.linalg.eigh(covariances)
    is_axis = variances > _FLAT * variances[:, -1:] + 1e-12
    factors = np.where(is_axis, variances, 1) ** exponent * is_axis
    return np.asarray(axes * factors[:, None] @ np.swapaxes(axes, 1, 2))
