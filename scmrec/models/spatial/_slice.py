"""The cells that a transform is fitted on, in the components that vary most over space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._linalg import Affine, scatter, whitening
from scmrec._types import Floats, Ints
from scmrec.models.spatial._field import Field, one_a_voxel, pitch_for

# More cells than this no longer make a transform more exact.
_MOST_CELLS = 2**18
# A cell is a stray if it lies this many extents of the tissue from its middle.
_STRAY = 1.5
# Voxels that a slice fills at the coarsest level, by its number of axes, and at the finest one.
_COARSE, _FINE = {2: 200, 3: 400}, 2**14
# The finest level has at most this many voxels for each distinct position.
_FILL = 0.6
_COMPONENTS = 12
# Cells that covariances are taken from, and the ridge on that of the noise.
_SAMPLE, _RIDGE = 8192, 0.05


@dataclass(frozen=True)
class Slice:
    """Cells in random order, so that the first few are a sample."""

    positions: Floats
    values: Floats
    #: The coarsest pitch that shows the slice's pattern, and the finest that its cells can fill.
    pitches: tuple[float, float]
    #: Each component's ratio of signal to noise, as a share of the greatest.
    strengths: Floats

    @classmethod
    def of(cls, positions: Floats, values: Floats) -> Self:
        """The slice of cells that lie around the origin."""
        head = positions[: 4 * _FINE]
        most = min(_FINE, _FILL * len(one_a_voxel(head, 1e-5 * float(np.ptp(head, axis=0).max()))))
        pitches = pitch_for(positions, min(most, _COARSE[positions.shape[1]])), pitch_for(positions, most)
        return cls(positions, values, pitches, np.ones(values.shape[1], np.float32))

    def field(self, pitch: float) -> Field:
        """The slice as an image."""
        return Field.of(self.positions, self.values, pitch)

    def scaled(self, scale: float) -> Self:
        """The slice in other units."""
        coarse, fine = self.pitches
        return replace(self, positions=scale * self.positions, pitches=(scale * coarse, scale * fine))


def sample_tissue(positions: Floats, rng: np.random.Generator) -> Ints:
    """Rows in random order, without strays that lie far from the tissue."""
    rows = rng.permutation(sample_rows(len(positions), _MOST_CELLS, rng))
    low, high = np.quantile(positions[rows], [0.02, 0.98], axis=0, method="nearest")
    reach = _STRAY * (high - low).max() or np.inf
    return np.asarray(rows[(np.abs(positions[rows] - (low + high) / 2) <= reach).all(axis=1)])


def spatial_components(slices: Sequence[Slice], *, paired: bool) -> list[Slice]:
    """The query and the reference in the principal components of their fields, in units of the cells' noise.

    With `Q` and `R` the two fields' covariances, `paired` components are the singular vectors of
    `Q^1/2 R^1/2`, which match axes as optimal transport between two Gaussians does. So a batch effect may
    stretch and turn an axis. Otherwise both slices get the axes of `Q + R`.
    """
    smooth = [
        side.field(max(side.pitches[0] / 2, side.pitches[1])).at(side.positions[:_SAMPLE])[:, :-1]
        for side in slices
    ]
    noises = [scatter(side.values[:_SAMPLE] - field) for side, field in zip(slices, smooth, strict=True)]
    noise = np.mean(noises, axis=0)
    unit = np.sqrt(noise.diagonal().mean()) or 1.0
    white = whitening(noise / unit**2, _RIDGE) / unit
    means = [field.mean(axis=0) for field in smooth]
    own = [scatter((field - mean) @ white) for field, mean in zip(smooth, means, strict=True)]
    roots = [_root(covariance if paired else np.mean(own, axis=0)) for covariance in own]
    left, strengths, right = np.linalg.svd(roots[0] @ roots[1])
    axes = (
        white @ np.linalg.solve(root, v[:, :_COMPONENTS])
        for root, v in zip(roots, (left, right.T), strict=True)
    )
    strengths = (strengths[:_COMPONENTS] / strengths[0]).astype(np.float32)
    return [
        replace(side, values=Affine(mean, loadings.astype(np.float32))(side.values), strengths=strengths)
        for side, mean, loadings in zip(slices, means, axes, strict=True)
    ]


def _root(covariance: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    # The floor keeps an axis of mere rounding errors from being scaled up to look like a pattern.
    return np.asarray((axes * np.sqrt(np.maximum(variances, 1e-3))) @ axes.T)
