"""From parts to single cells: the query as a mixture with a component for each reference part."""

from dataclasses import dataclass, replace

import numpy as np

from scmrec._anchors import FORBIDDEN, bind_anchors
from scmrec._linalg import Affine, gaussian_process, ridge_regression, scatter, standardiser, total_variance
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._plan import PartMatch

# More rounds would let the components drift from the parts that they stand for.
_ROUNDS = 4
# A component's mean is smooth in its part's place: linear, plus a local term of this size and width.
_LOCAL_SIZE, _LOCAL_WIDTH = 0.5, 2.0
# How many noisy cells it takes to move a mean from those of its neighbours.
_PRIOR_STRENGTH = 50.0
_SHRINKAGE, _RIDGE = 0.1, 0.01
# The share of the reference's own masses that stays in the components' proportions.
_KEPT_MASS = 0.02
# A mixture that was fitted to its own guesses is too sure of them by about this power.
_INVERSE_TEMPERATURE = 0.6
# In what a component stands for, the links alone have this much say beside the plan.
_LINK_SAY = 0.4
# As in Laplace's rule, a group is taken to hold so many more cells that may be of any other.
_STRAYS = 1.5
# The confusion between the reference's own groups is passed on up to this share of a part. Beyond it lies
# the noise of the reference's single cells, which averages out.
_CONFUSED = 0.07


@dataclass(frozen=True)
class Mixture:
    """Gaussian components with one covariance, over own and comparable coordinates side by side."""

    #: Standardises the comparable coordinates.
    scale: Affine
    #: Of the cells that each component holds.
    means: Floats
    coefficients: Floats
    offsets: Floats
    #: The probability that a component stands for each of the reference's parts.
    meanings: Floats
    #: The linear map from cells to their expected places in the reference's own coordinates.
    gain: Floats

    def cells(self, own: Floats, shared: Floats) -> Floats:
        """The coordinates that the components live in."""
        return np.hstack([own, self.scale(shared)])

    def scores(self, cells: Floats) -> Floats:
        """Each cell's log probability of each component, up to a constant."""
        scores: Floats = cells @ self.coefficients
        scores += self.offsets
        return scores


def tempered(scores: Floats) -> Floats:
    """Each cell's probability of each component."""
    return softmax(scores * _INVERSE_TEMPERATURE)


def fit_mixture(pairing: Pairing, match: PartMatch) -> Mixture:
    """Expectation-maximisation. Each sampled query cell starts from the mean of its parts' plans."""
    x, parts, responsibilities = pairing.x, pairing.reference_parts, pairing.by_cell(match.plan).mean(axis=0)
    masses, n_own = x.sample.masses, x.own.shape[1]
    scale = standardiser(x.shared, masses)
    cells = np.hstack([x.own, scale(x.shared)])
    weighted = cells * masses[:, None].astype(np.float32)
    moments = (weighted.T @ cells).astype(np.float64)
    for _ in range(_ROUNDS):
        sizes = masses @ responsibilities + 1e-9
        seen = responsibilities.T @ weighted / sizes[:, None]
        means = _means(pairing, seen, sizes)
        residual = moments + ((means - seen).T * sizes) @ (means - seen) - (seen.T * sizes) @ seen
        coefficients = np.vstack(
            [_coefficients(residual[at, at], means[:, at]) for at in (slice(n_own), slice(n_own, None))]
        )
        offsets = np.log(sizes + _KEPT_MASS * parts.masses) - np.einsum("ij,ji->i", means, coefficients) / 2
        means, coefficients, offsets = (each.astype(np.float32) for each in (means, coefficients, offsets))
        scores = cells @ coefficients + offsets
        bind_anchors(scores, *pairing.anchors, -FORBIDDEN)
        responsibilities = softmax(scores)
    mixture = Mixture(
        scale,
        seen.astype(np.float32),
        coefficients,
        offsets,
        _meanings(pairing, match, responsibilities),
        means,
    )
    expected = tempered(mixture.scores(cells)) @ (mixture.meanings @ pairing.places)
    return replace(mixture, gain=ridge_regression(cells, expected, _RIDGE))


def _meanings(pairing: Pairing, match: PartMatch, responsibilities: Floats) -> Floats:
    """A cell may surely belong to a component that the links could as well have given to another part."""
    held = responsibilities.T * pairing.x.sample.masses + 1e-12
    sizes = held.sum(axis=1)
    say = 0 if pairing.is_precise else _LINK_SAY
    others = pairing.by_cell(say * match.choices + match.rivals).mean(axis=0)
    meanings = np.maximum(held @ others / sizes[:, None] + (1 - say) * np.eye(len(held)), 0)
    meanings /= meanings.sum(axis=1, keepdims=True)
    if not pairing.is_precise:
        meanings = meanings @ _confusion(pairing)
    counts = np.stack([sizes * len(others), np.bincount(pairing.reference_parts.members)])
    n_cells = (counts @ pairing.belongs).min(axis=0)[pairing.groups]
    meanings += (_STRAYS / (_STRAYS + 1 + n_cells))[:, None] * (pairing.reference_parts.masses - meanings)
    return np.asarray(meanings, np.float32)


def _confusion(pairing: Pairing) -> Floats:
    """Parts by parts. Where the reference's own cells of two groups overlap, neither label is sure."""
    y, parts, places, groups = pairing.y, pairing.reference_parts, pairing.places, pairing.groups
    coefficients = _coefficients(scatter(y.own - places[parts.members]), places).astype(np.float32)
    offsets = np.log(parts.masses) - np.einsum("ij,ji->i", places, coefficients) / 2
    strays = parts.means(softmax(y.own @ coefficients + offsets.astype(np.float32)))
    strays *= groups[:, None] != groups
    strays *= np.minimum(1, _CONFUSED / (strays.sum(axis=1, keepdims=True) + 1e-12))
    return np.asarray(strays + np.diag(1 - strays.sum(axis=1)))


def _means(pairing: Pairing, seen: Floats, sizes: Floats) -> Floats:
    """The components' means, from the means `seen` in cells whose masses add up to `sizes`.

    In the comparable coordinates they are the reference's, which is what keeps a component in its place.
    """
    query, parts, n_own = pairing.query_parts[0], pairing.reference_parts, pairing.x.own.shape[1]
    kernel = _LOCAL_SIZE * parts.kernel(_LOCAL_WIDTH) + parts.centres @ parts.centres.T
    noise = max(query.inertia / (total_variance(query.centres, query.masses) or 1.0), 1e-3) / (
        sizes * len(query.members)
    )
    own = gaussian_process(kernel, seen[:, :n_own], _PRIOR_STRENGTH * noise + 1e-5)
    return np.hstack([own, _scaled_like(pairing.reference_links, seen[:, n_own:], sizes)])


def _scaled_like(reference: Floats, query: Floats, masses: Floats) -> Floats:
    """The reference's values, centred on the matched mass, times the factor that best gives the query's."""
    centred = reference - masses @ reference
    slope = float(masses @ (centred * query).sum(axis=1)) / (total_variance(reference, masses) or 1.0)
    return np.asarray(max(slope, 0) * centred)


def _coefficients(covariance: Floats, means: Floats) -> Floats:
    floor = _SHRINKAGE * max(float(covariance.diagonal().mean()), 1e-4 / len(covariance))
    return np.linalg.solve(covariance + floor * np.eye(len(covariance)), means.T)
