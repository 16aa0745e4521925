"""From a plan between parts to one space for the cells of both sides."""

import numpy as np

from scmrec._blocks import map_rows
from scmrec._linalg import (
    distance_table,
    principal_variances,
    ridge_regression,
    squared_distances,
    with_norms,
)
from scmrec._types import Floats
from scmrec.models.gromov._views import ClusteredSide

# Further axes hold next to nothing of the cost, and each one slows the descent.
_AXES = 16


def profiles(points: Floats, centres: Floats) -> Floats:
    """The distances from points around the origin to the centres."""
    squared = squared_distances(points, centres)
    return np.sqrt(squared, out=squared)


def lift(u: Floats, v: Floats, plan: Floats, n_axes: int = _AXES) -> tuple[Floats, Floats]:
    """Coordinates in which squared distance is the Gromov cost of a match, given the plan.

    `u` and `v` hold cells' distances to the plan's query and reference parts, in one unit. Matching
    cell i to cell j costs `sum_ab P_ab (u_ia - v_jb)^2`. Up to a term for each cell alone, that is the
    squared distance between `u_i` and `v_j` along the singular vectors of the normalised plan.
    """
    a, b = (np.sqrt(plan.sum(axis=axis)) + np.float32(1e-15) for axis in (1, 0))
    left, strengths, right = np.linalg.svd(plan / a[:, None] / b, full_matrices=False)
    x = u @ (a[:, None] * left * np.sqrt(strengths))
    y = v @ (b[:, None] * right.T * np.sqrt(strengths))
    both = np.concatenate([x, y])
    both -= both.mean(axis=0)
    both = both @ principal_variances(both)[1][:, :n_axes].astype(both.dtype)
    return both[: len(x)], both[len(x) :]


def out_of_sample(side: ClusteredSide, places: Floats, ridge: float = 1e-2) -> Floats:
    """Places for all cells from the sample's: a linear map of their distances to the parts' centres.

    `ridge` is the penalty of the fit, in mean variances of such a distance.
    """
    rows = side.points[side.sample.rows]
    tables = [distance_table(side.clusters.means(frame(rows))) for frame in side.frames]

    def features(block: Floats) -> Floats:
        """Centres by cells."""
        found = np.empty((len(tables), len(side.clusters), len(block)), np.float32)
        for frame, table, out in zip(side.frames, tables, found, strict=True):
            np.matmul(table, with_norms(frame(block)).T, out=out)
        return np.sqrt(np.abs(found, out=found), out=found).reshape(-1, len(block))

    known = features(rows).T.astype(np.float64)
    mean = known.mean(axis=0)
    known -= mean
    slopes = ridge_regression(known, places, ridge)
    offset = (places.mean(axis=0) - mean @ slopes).astype(np.float32)
    slopes = np.ascontiguousarray(slopes.T, np.float32)
    width = 8 * max(slopes.shape[1], rows.shape[1])
    return map_rows(lambda block: (slopes @ features(side.points[block])).T + offset, len(side.points), width)
