"""Distances that the user supplies, as a matrix or as a function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scmrec._blocks import row_blocks
from scmrec._types import Floats, Ints

# Negative distances down to this share of the largest are rounding, as in `1 - cosine`.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Precomputed:
    """The geometry of a square matrix of distances, of which only the rows asked for are read."""

    matrix: Floats

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or self.matrix.shape[0] != self.matrix.shape[1]:
            raise ValueError(
                f'metric="precomputed" needs a square matrix of distances, not shape {self.matrix.shape}. '
                "Give the distances between all cells of that side, or choose another metric."
            )

    def __len__(self) -> int:
        return len(self.matrix)

    def distances(self, sources: Ints, targets: Ints | slice) -> Floats:
        rows = sources if isinstance(targets, slice) else sources[:, None]
        return _checked(self.matrix[rows, targets], "The precomputed matrix holds")


@dataclass(frozen=True)
class Measured:
    """The geometry of a function from two blocks of rows to the matrix of distances between them."""

    values: Floats
    metric: Callable[[Floats, Floats], Floats]

    def __len__(self) -> int:
        return len(self.values)

    def distances(self, sources: Ints, targets: Ints | slice) -> Floats:
        near, far = self.values[sources], self.values[targets]
        distances = np.empty((len(near), len(far)), np.float32)
        for block in row_blocks(len(far), len(near)):
            # Copies, since the rows may be the user's own and the function may write to them.
            answer = np.asarray(self.metric(near.copy(), far[block].copy()))
            if answer.shape != distances[:, block].shape:
                raise ValueError(
                    f"The metric returned shape {answer.shape} for blocks of {len(near)} and "
                    f"{len(far[block])} rows. It must return the distance from each row of the first "
                    "block to each row of the second, as scipy.spatial.distance.cdist does."
                )
            distances[:, block] = _checked(answer, "The metric returned")
        return distances


def _checked(distances: Floats, culprit: str) -> Floats:
    if not np.isfinite(distances).all() or distances.min(initial=0) < -_ROUNDING * distances.max(initial=0):
        raise ValueError(
            f"{culprit} negative, NaN or infinite distances. Give finite distances of at least 0, "
            "not similarities."
        )
    return np.maximum(distances, 0).astype(np.float32, copy=False)
