"""The space in which cells are matched: distances shaped by the reference's groups."""

import numpy as np

from scmrec._blocks import parallel_map, row_blocks, sample_rows
from scmrec._linalg import squared_norms, whitening
from scmrec._types import Floats, Ints
from scmrec.graph import neighbors

# Added to the noise before whitening, in mean variances. A batch effect that had to be left in swamps
# the directions of least noise, so those are then trusted less.
_RIDGE, _UNCORRECTED_RIDGE = 0.5, 4.0
# Reference cells move towards their group's mean by this times the square of `looseness`, up to a limit.
_SHRINKAGE, _MOST_SHRINKAGE = 3.25, 0.7
# The epsilon for a looseness of 1, in squared noise, and the least looseness that float32 can resolve.
_EPSILON, _LEAST_LOOSENESS = 4.0, 1e-4
# Reference cells without a label are of no use to the vote. Each weighs at most this share of a labelled
# one, and all of them at most this share of all labelled ones.
_UNLABELLED_PRIOR = 0.1
_SAMPLE = 4096


def regularised_lda(noise: Floats, evidence: float) -> Floats:
    """Whiten by the covariance within groups."""
    return whitening(noise, evidence * _RIDGE + (1 - evidence) * _UNCORRECTED_RIDGE)


def median_gaps(probes: list[Floats], y: Floats, members: Ints, rng: np.random.Generator) -> Floats:
    """For each of some equal sets of cells, the median squared distance to the nearest member of a group."""
    cells, rows = np.vstack(probes), np.flatnonzero(members >= 0)
    blocks = row_blocks(len(rows), y.shape[1])
    least = parallel_map(lambda block: neighbors(y[rows[block]], 1, queries=cells, rng=rng)[1], blocks)
    return np.asarray(np.median(np.min(list(least), axis=0).reshape(len(probes), -1), axis=1) ** 2)


def looseness(gap: float, y: Floats, members: Ints, means: Floats, rng: np.random.Generator) -> float:
    """The squared `gap` from a query cell to its nearest neighbour, over that to any cell of its group.

    It is near 0 where neighbours are alike, as in cytometry, and about a half where noise makes all cells
    of a type almost equally far apart, as in RNA.
    """
    rows = np.flatnonzero(members >= 0)
    rows = rows[sample_rows(len(rows), _SAMPLE, rng)]
    across = 2 * float(np.median(squared_norms(y[rows] - means[members[rows]])))
    return float(np.clip(gap / across, _LEAST_LOOSENESS, 1)) if across > 0 else 1.0


def shrinkage_and_epsilon(loose: float) -> tuple[float, float]:
    """How far reference cells move towards their group's mean, from 0 to 1, and the bandwidth."""
    return min(_SHRINKAGE * loose**2, _MOST_SHRINKAGE), _EPSILON * loose


def shrink_to_centroids(y: Floats, members: Ints, means: Floats, shrinkage: float) -> None:
    """Move each row of `y` towards the mean of its group, in place. A member of -1 stays."""
    targets = np.vstack([means, 0 * means[0]]).astype(np.float32)

    def move(rows: slice) -> None:
        steps = np.where(members[rows] >= 0, np.float32(shrinkage), np.float32(0))
        y[rows] += steps[:, None] * (targets[members[rows]] - y[rows])

    list(parallel_map(move, row_blocks(*y.shape)))


def priors(members: Ints, composition: Floats) -> Floats:
    """Factors on the reference cells that give each group its share of the query."""
    sizes = np.bincount(members + 1, minlength=len(composition) + 1)[1:]
    factors = composition * sizes.sum() / np.maximum(sizes, 1)
    unlabelled = _UNLABELLED_PRIOR * sizes.sum() / max(sizes.sum(), len(members) - sizes.sum())
    return np.asarray(np.append(factors, unlabelled)[members])
