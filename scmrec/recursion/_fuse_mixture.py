"""From a plan between parts to single cells: the query as a mixture with a component for each reference part."""

from dataclasses import dataclass

import numpy as np

from scmrec._types import Floats
from scmrec.recursion._fuse_sides import Grouping, spread
from scmrec.recursion._fuse_top import closeness, softmax

# More rounds would let the components drift from the parts that they stand for.
_ROUNDS = 3
# A component's mean is a smooth function of its part's place: linear, plus a local term of this size and width.
_LOCAL_SIZE, _LOCAL_WIDTH = 0.5, 2.0
# How many noisy cells it takes to move a mean from its prior. Own coordinates have no prior to speak
# of; comparable ones have the reference's values, which are what keeps a component in its place.
_OWN_INERTIA, _SHARED_INERTIA = 50.0, 2000.0
_SHRINKAGE = 0.1
# Own coordinates were fitted to these very cells, so their evidence counts for less than it seems.
_OWN_EVIDENCE = 0.7
_KEPT_MASS = 0.02


@dataclass(frozen=True)
class Mixture:
    """Gaussian components with one covariance, over own and comparable coordinates side by side."""

    means: Floats
    slopes: Floats
    offsets: Floats

    def scores(self, cells: Floats) -> Floats:
        """Each cell's log probability of each reference part, up to a constant."""
        scores: Floats = cells @ self.slopes
        scores += self.offsets
        return scores


def fit_mixture(
    cells: Floats, masses: Floats, shares: Floats, parts: Grouping, noise: float, allowed: Floats | None
) -> Mixture:
    """Expectation-maximisation, from each cell's `shares` of the reference's parts.

    `cells` is centred, and its last columns are the comparable coordinates. `noise` is the query's variance
    within parts over that between them, and `allowed` is 0 where an anchor rules a part out.
    """
    n_own = cells.shape[1] - parts.shared.shape[1]
    kernel = _LOCAL_SIZE * closeness(parts, _LOCAL_WIDTH) + parts.centres @ parts.centres.T
    weighted = cells * masses[:, None].astype(np.float32)
    scatter = (weighted.T @ cells).astype(np.float64)
    for _ in range(_ROUNDS):
        sizes = masses @ shares + 1e-9
        seen = shares.T @ weighted / sizes[:, None]
        prior = _scaled_like(parts.shared, seen[:, n_own:], sizes)
        doubt = max(noise, 1e-3) / (sizes * len(cells))
        own = _smooth(kernel, seen[:, :n_own], _OWN_INERTIA * doubt)
        means = np.hstack([own, prior + _smooth(kernel, seen[:, n_own:] - prior, _SHARED_INERTIA * doubt)])
        residual = scatter + ((means - seen).T * sizes) @ (means - seen) - (seen.T * sizes) @ seen
        slopes = np.vstack(
            [
                _OWN_EVIDENCE * _slopes(residual[:n_own, :n_own], means[:, :n_own]),
                _slopes(residual[n_own:, n_own:], means[:, n_own:]),
            ]
        )
        offsets = np.log(sizes + _KEPT_MASS * parts.masses) - np.einsum("ij,ji->i", means, slopes) / 2
        mixture = Mixture(*(each.astype(np.float32) for each in (means, slopes, offsets)))
        shares = softmax(mixture.scores(cells) + (0 if allowed is None else 1e4 * (allowed - 1)))
    return mixture


def _scaled_like(theirs: Floats, ours: Floats, masses: Floats) -> Floats:
    """The reference's values, centred on the matched mass, times the one factor that best gives the query's."""
    centred = theirs - masses @ theirs
    slope = float(masses @ (centred * ours).sum(axis=1)) / (spread(theirs, masses) or 1.0)
    return np.asarray(max(slope, 0) * centred)


def _smooth(kernel: Floats, values: Floats, noise: Floats) -> Floats:
    """Gaussian-process regression."""
    return np.asarray(kernel @ np.linalg.solve(kernel + np.diag(noise + 1e-5), values))


def _slopes(covariance: Floats, means: Floats) -> Floats:
    floor = _SHRINKAGE * max(covariance.diagonal().mean(), 1e-4 / len(covariance))
    return np.linalg.solve(covariance + floor * np.eye(len(covariance)), means.T)
