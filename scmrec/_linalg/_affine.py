"""The one affine map."""

from dataclasses import dataclass

import numpy as np

from scmrec._blocks import map_rows
from scmrec._linalg._moments import total_variance
from scmrec._types import Floats


@dataclass(frozen=True)
class Affine:
    """`(rows - origin) @ linear`, where a number stands for that multiple of the identity."""

    origin: Floats
    linear: Floats | float = 1.0

    def __call__(self, values: Floats) -> Floats:
        return map_rows(lambda rows: self._block(values[rows]), *values.shape)

    def then(self, linear: Floats | float) -> "Affine":
        """This map followed by a linear one."""
        product = np.dot(self.linear, linear)
        return Affine(self.origin, product.astype(np.float32) if product.ndim else float(product))

    def undo(self, moves: Floats) -> Floats:
        """Displacements of the images as displacements of the original rows."""
        return np.asarray(moves @ np.linalg.pinv(np.asarray(self.linear, np.float64)), np.float32)

    def _block(self, rows: Floats) -> Floats:
        centred = rows - self.origin
        if isinstance(self.linear, np.ndarray):
            return centred @ self.linear
        centred *= self.linear
        return centred


def standardiser(points: Floats, masses: Floats | None = None) -> Affine:
    """The map that takes the points around the origin, with a mean square of 1."""
    masses = np.full(len(points), 1 / len(points)) if masses is None else masses
    return Affine((masses @ points).astype(np.float32), 1 / (total_variance(points, masses) ** 0.5 or 1.0))


def standardised(points: Floats, masses: Floats | None = None) -> Floats:
    """The points under their own `standardiser`, in float32."""
    return standardiser(points, masses)(points).astype(np.float32, copy=False)
