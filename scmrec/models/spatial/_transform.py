"""The map from the query's frame to the reference's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scmrec._blocks import map_rows
from scmrec._linalg import Affine, squared_distances
from scmrec._types import Floats


@dataclass(frozen=True)
class Transform:
    """`T(x) = A x + t + sum_k w_k / (1 + |x - c_k|^2 / width^2)`."""

    #: `A` and `t` as one homogeneous matrix, which acts on columns.
    matrix: Floats
    #: The warp's centres `c`, in the query's frame, and its weights `w`. Without a warp they have no rows.
    centres: Floats
    weights: Floats
    width: float

    @classmethod
    def of(cls, linear: Floats, shift: Floats) -> Self:
        """The map `x @ linear + shift`, with no warp."""
        matrix, none = np.eye(len(shift) + 1), np.empty((0, len(shift)))
        matrix[:-1] = np.c_[linear.T, shift]
        return cls(matrix, none, none, 1.0)

    @property
    def scale(self) -> float:
        """The factor of `A` on lengths."""
        return float(np.linalg.norm(self.matrix[:-1, 0]))

    def between(self, query: Affine, reference: Affine) -> "Transform":
        """This map, which was fitted in two frames that centre and scale, for the positions as they were."""
        into, out = float(query.linear), 1 / float(reference.linear)
        linear = into * out * self.matrix[:-1, :-1].T
        shift = out * self.matrix[:-1, -1] + reference.origin - query.origin @ linear
        centres = self.centres / into + query.origin
        return Transform(self.of(linear, shift).matrix, centres, out * self.weights, self.width / into)

    def __call__(self, points: Floats) -> Floats:
        def move(rows: slice) -> Floats:
            moved = points[rows] @ self.matrix[:-1, :-1].T + self.matrix[:-1, -1]
            if len(self.centres):
                moved += cauchy_kernel(points[rows], self.centres, self.width) @ self.weights
            return moved

        return map_rows(move, len(points), 4 * max(len(self.centres), len(self.matrix)))


def cauchy_kernel(points: Floats, centres: Floats, width: float) -> Floats:
    """A mixture of Gaussian kernels of all widths, so a warp can bend both broadly and locally."""
    squared = squared_distances((points - centres[0]) / width, (centres - centres[0]) / width)
    squared += 1
    return np.reciprocal(squared, out=squared)
