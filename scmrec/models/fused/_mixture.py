"""From parts to single cells: the query as a mixture with a component for each reference part."""

from dataclasses import dataclass

import numpy as np

from scmrec._anchors import FORBIDDEN, bind_anchors
from scmrec._linalg import Affine, gaussian_process, standardiser, total_variance
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._plan import KEPT_MASS

# More rounds would let the components drift from the parts that they stand for.
_ROUNDS = 3
# A component's mean is smooth in its part's place: linear, plus a local term of this size and width.
_LOCAL_SIZE, _LOCAL_WIDTH = 0.5, 2.0
# How many noisy cells it takes to move a mean from its prior. Own coordinates have no prior to speak
# of; comparable ones have the reference's values, which are what keeps a component in its place.
_OWN_PRIOR_STRENGTH, _SHARED_PRIOR_STRENGTH = 50.0, 2000.0
_SHRINKAGE = 0.1
# Own coordinates were fitted to these very cells, so their evidence counts for less than it seems.
_OWN_EVIDENCE = 0.85


@dataclass(frozen=True)
class Mixture:
    """Gaussian components with one covariance, over own and comparable coordinates side by side."""

    #: Standardises the comparable coordinates.
    scale: Affine
    means: Floats
    coefficients: Floats
    offsets: Floats

    def scores(self, cells: Floats) -> Floats:
        """Each cell's log probability of each reference part, up to a constant."""
        scores: Floats = cells @ self.coefficients
        scores += self.offsets
        return scores


def fit_mixture(pairing: Pairing, responsibilities: Floats) -> Mixture:
    """Expectation-maximisation, from each sampled query cell's `responsibilities`."""
    x, parts = pairing.x, pairing.reference_parts
    masses, n_own = x.sample.masses, x.own.shape[1]
    scale = standardiser(x.shared, masses)
    cells = np.hstack([x.own, scale(x.shared)])
    weighted = cells * masses[:, None].astype(np.float32)
    scatter = (weighted.T @ cells).astype(np.float64)
    for _ in range(_ROUNDS):
        sizes = masses @ responsibilities + 1e-9
        seen = responsibilities.T @ weighted / sizes[:, None]
        means = _means(pairing, seen, sizes)
        residual = scatter + ((means - seen).T * sizes) @ (means - seen) - (seen.T * sizes) @ seen
        own, shared = (
            _coefficients(residual[at, at], means[:, at]) for at in (slice(n_own), slice(n_own, None))
        )
        coefficients = np.vstack([_OWN_EVIDENCE * own, shared])
        offsets = np.log(sizes + KEPT_MASS * parts.masses) - np.einsum("ij,ji->i", means, coefficients) / 2
        mixture = Mixture(scale, *(each.astype(np.float32) for each in (means, coefficients, offsets)))
        scores = mixture.scores(cells)
        bind_anchors(scores, *pairing.anchors, -FORBIDDEN)
        responsibilities = softmax(scores)
    return mixture


def _means(pairing: Pairing, seen: Floats, sizes: Floats) -> Floats:
    """The components' means, from the means `seen` in cells whose masses add up to `sizes`."""
    query, parts, n_own = pairing.query_parts[0], pairing.reference_parts, pairing.x.own.shape[1]
    kernel = _LOCAL_SIZE * parts.kernel(_LOCAL_WIDTH) + parts.centres @ parts.centres.T
    noise = max(query.inertia / (total_variance(query.centres, query.masses) or 1.0), 1e-3) / (
        sizes * len(query.members)
    )
    prior = _scaled_like(pairing.reference_links, seen[:, n_own:], sizes)
    own = gaussian_process(kernel, seen[:, :n_own], _OWN_PRIOR_STRENGTH * noise + 1e-5)
    return np.hstack(
        [
            own,
            prior + gaussian_process(kernel, seen[:, n_own:] - prior, _SHARED_PRIOR_STRENGTH * noise + 1e-5),
        ]
    )


def _scaled_like(reference: Floats, query: Floats, masses: Floats) -> Floats:
    """The reference's values, centred on the matched mass, times the factor that best gives the query's."""
    centred = reference - masses @ reference
    slope = float(masses @ (centred * query).sum(axis=1)) / (total_variance(reference, masses) or 1.0)
    return np.asarray(max(slope, 0) * centred)


def _coefficients(covariance: Floats, means: Floats) -> Floats:
    floor = _SHRINKAGE * max(float(covariance.diagonal().mean()), 1e-4 / len(covariance))
    return np.linalg.solve(covariance + floor * np.eye(len(covariance)), means.T)
