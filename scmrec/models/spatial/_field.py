"""A slice as an image: its cells' values, smoothed on a grid, to be read at any position."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from scmrec._types import Floats, Ints

# The Gaussian kernel's standard deviation, in pitches: the least that leaves gradients smooth.
_BLUR = 0.7
# Nodes around the cells, over which the cover falls to 0.
_MARGIN = 3
# A node with this share of the usual number of cells lies wholly in the tissue.
_SPARSE = 0.3
# Bounds the memory of a field whose tissue fills little of its bounding box.
_MOST_NODES = 2**18
# Counting voxels takes this many cells for each, and this many corrections of the pitch.
_CELLS_A_VOXEL, _CORRECTIONS = 24, 5


@dataclass(frozen=True)
class Grid:
    """Nodes a `pitch` apart along every axis."""

    origin: Floats
    pitch: float
    shape: tuple[int, ...]

    @classmethod
    def around(cls, points: Floats, pitch: float) -> Self:
        """The grid that holds the points, with a margin."""
        shape = np.ceil(np.ptp(points, axis=0) / pitch).astype(int) + 2 * _MARGIN + 1
        return cls(points.min(axis=0) - _MARGIN * pitch, pitch, tuple(shape))

    def interpolation(self, points: Floats) -> csr_array:
        """Points by nodes: the weights of multilinear interpolation. Its transpose bins the points."""
        nodes, weights = [np.zeros(len(points), np.int32)], [np.ones(len(points), np.float32)]
        for axis, size in enumerate(self.shape):
            steps = np.clip((points[:, axis] - self.origin[axis]) / self.pitch, 0, size - 1.001)
            below = steps.astype(np.int32)
            rest = (steps - below).astype(np.float32)
            nodes = [node * int(size) + below + step for node in nodes for step in (0, 1)]
            weights = [weight * share for weight in weights for share in (1 - rest, rest)]
        starts = np.arange(len(points) + 1, dtype=np.int32) * len(nodes)
        entries = np.stack(weights, axis=1).ravel(), np.stack(nodes, axis=1).ravel(), starts
        return csr_array(entries, shape=(len(points), int(np.prod(self.shape))))


@dataclass(frozen=True)
class Field:
    """The Nadaraya-Watson mean of the cells' values, and last the cover: 1 in the tissue, 0 outside it."""

    grid: Grid
    #: Nodes by channels.
    table: Floats

    @classmethod
    def of(cls, points: Floats, values: Floats, pitch: float) -> Self:
        """The field of cells that lie at `points`."""
        from scipy.ndimage import gaussian_filter

        grid = Grid.around(points, pitch)
        bins = grid.interpolation(points)
        counts = bins.sum(axis=0)
        filled = np.minimum(counts / (_SPARSE * np.median(bins @ counts)), 1)
        image = np.c_[bins.T @ values, filled, counts].astype(np.float32).reshape(*grid.shape, -1)
        table = gaussian_filter(image, [_BLUR] * len(grid.shape) + [0], mode="constant")
        table = table.reshape(len(counts), -1)
        table[:, :-2] /= table[:, -1:] + 1e-12
        return cls(grid, np.ascontiguousarray(table[:, :-1]))

    def at(self, points: Floats) -> Floats:
        """The channels at points of shape `(..., axes)`."""
        return self._read(self.table, points)

    def gradient(self, points: Floats) -> Floats:
        """Their derivatives, `(..., channels, axes)`."""
        return self._read(self._gradients, points).reshape(*points.shape[:-1], -1, points.shape[-1])

    @cached_property
    def _gradients(self) -> Floats:
        image, axes = self.table.reshape(*self.grid.shape, -1), range(len(self.grid.shape))
        slopes = [np.gradient(image, np.float32(self.grid.pitch), axis=axis) for axis in axes]
        return np.stack(slopes, axis=-1).reshape(len(self.table), -1)

    def _read(self, table: Floats, points: Floats) -> Floats:
        values = self.grid.interpolation(points.reshape(-1, points.shape[-1])) @ table
        return np.asarray(values.reshape(*points.shape[:-1], -1))


def one_a_voxel(points: Floats, pitch: float) -> Ints:
    """The first of the points in each voxel that has any."""
    voxels = ((points - points.min(axis=0)) / pitch).astype(np.int64)
    return np.unique(np.ravel_multi_index(tuple(voxels.T), voxels.max(axis=0) + 1), return_index=True)[1]


def pitch_for(points: Floats, n_voxels: float) -> float:
    """The pitch at which the points, which come in random order, fill about `n_voxels` voxels."""
    extent, n_axes = np.ptp(points, axis=0), points.shape[1]
    least = float(extent.max()) / _MOST_NODES
    while np.prod(extent / least + 2 * _MARGIN + 1) > _MOST_NODES:
        least *= 1.1
    sample, pitch = points[: int(_CELLS_A_VOXEL * n_voxels)], float(extent.max()) / n_voxels ** (1 / n_axes)
    for _ in range(_CORRECTIONS):
        pitch = max(least, pitch * (len(one_a_voxel(sample, pitch)) / n_voxels) ** (1 / n_axes))
    return float(pitch)
