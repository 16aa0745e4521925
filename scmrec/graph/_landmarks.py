"""A walk on many cells, compressed to a walk on a few groups of them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scmrec._types import Floats
from scmrec.graph._centroids import spread_centres
from scmrec.graph._kernel import neighbor_matrix, normalize_rows
from scmrec.graph._neighbors import neighbors
from scmrec.graph._spectrum import DenseWalk
from scmrec.graph._walk import Walk

# Cells are grouped after this many steps of smoothing, so that groups follow the graph and not the noise.
_SMOOTHING_STEPS = 4


@dataclass(frozen=True)
class Landmarks:
    """A dense walk among landmarks, and the way back from them to the cells."""

    walk: DenseWalk
    #: Cells x landmarks: the probability of a step from the cell into the landmark's group.
    shares: sparse.csr_array

    def spread(self, values: Floats) -> Floats:
        """Give each cell the mean of its landmarks' values."""
        return np.asarray(self.shares @ values.astype(np.float32))


def compress(
    points: Floats, kernel: sparse.csr_array, n_landmarks: int, rng: np.random.Generator
) -> Landmarks:
    """Group the cells into at most `n_landmarks` landmarks. Where they are fewer, each cell is one.

    A step among landmarks goes from a group to a cell and on to a group, as in the PHATE paper.
    """
    if len(points) <= n_landmarks:
        return Landmarks(DenseWalk(kernel.toarray()), sparse.eye_array(len(points), dtype="f4", format="csr"))
    smoothed = Walk.on(kernel).lowpass(points - points[0], _SMOOTHING_STEPS)
    nearest = neighbors(spread_centres(smoothed, n_landmarks, rng), 1, queries=smoothed, rng=rng)[0]
    used, groups = np.unique(nearest, return_inverse=True)
    into_groups = kernel @ neighbor_matrix(groups.reshape(-1, 1), np.ones(len(points), np.float32), len(used))
    shares = normalize_rows(into_groups)
    return Landmarks(DenseWalk((into_groups.T @ shares).toarray()), shares)
