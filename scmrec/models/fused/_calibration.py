"""The query's profiles as the reference's, with an offset and a slope for each link.

Query part c of reference part k has the profile `a_g + s * b_g * t_kg`. The offsets `a` are not free: beyond
what all types have in common they scatter around 0, so a query's mean level says which types it holds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scmrec._linalg import squared_distances, squared_norms, wiener_gains
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.models.fused._profiles import Profiles

# Profiles are compared on so many principal axes of the reference's.
_AXES, _LEAST_GAIN = 20, 0.01
# They count as those of at most so many independent features, in so many independent parts.
_FEATURES, _PARTS = 11, 3.6
# The mean level counts as this many times the features, whose worth halves at so many.
_LEVEL_WEIGHT, _HALF_LEVELS = 2.2, 100
# Cells of one type differ too, for reasons that no reference shows: by this share of what types do.
_WITHIN = 0.27
# The precision of the prior on the slope, in units of its usual value.
# Without it, the noise within one type would be magnified to match all types.
_SLOPE_PRECISION = 15.0
# The least share of the query's spread that the reference is expected to explain.
_SHARED_SPREAD = 0.3
# A link's own slope leaves 1 once its signal has this share of its noise's variance, plus that of all links'.
_LINK_PRIOR, _NOISE_FLOOR = 0.1, 0.3
# Starts that each favour one region of the reference, how strongly, and how sharply they first match.
_STARTS, _FAVOUR, _FIRST_SHARPNESS = 16, 8.0, 4.0
_ROUNDS, _DAMPING = 10, 0.4
# A single part's scores count for this many times its share of the fit.
_SHARPNESS = 1.3


@dataclass(frozen=True)
class Assessment:
    """Some plans under the slope `s` and the offsets that suit each best."""

    slopes: Floats
    #: In nats, how much better each fits than no match does.
    fits: Floats
    #: Plans by query parts by reference parts: the tempered log likelihood, up to a constant in each row.
    scores: Floats


@dataclass(frozen=True)
class Calibration:
    """The profiles on the axes that tell the reference's parts apart, under the links' slopes `b`."""

    profiles: Profiles
    slopes: Floats
    query: Floats
    reference: Floats
    #: The inner products of the parts' levels with the query's, and with each other.
    with_level: Floats
    levels: Floats

    @classmethod
    def of(cls, profiles: Profiles, slopes: Floats | None = None) -> Self:
        """With no `slopes`, every link is taken at its word."""
        slopes = np.ones(profiles.query.shape[1]) if slopes is None else slopes
        reference, roots = profiles.reference * slopes, np.sqrt(profiles.reference_masses)
        variances, vectors = np.linalg.eigh(reference @ reference.T * np.outer(roots, roots))
        kept = np.flatnonzero(variances > 1e-9 * variances[-1] + 1e-30)[-_AXES:]
        mixes = vectors[:, kept].T * roots / np.sqrt(variances[kept, None])
        axes = (mixes @ reference).T
        # The parts are more than the types, so the median axis holds only their sampling noise.
        gains = np.sqrt(wiener_gains(variances[kept], float(np.median(variances)), _LEAST_GAIN))
        level, levels = profiles.levels or (0 * slopes, 0 * reference)
        levels = reference @ axes @ mixes @ (levels * slopes)
        return cls(
            profiles,
            slopes,
            profiles.query @ axes * gains,
            reference @ axes * gains,
            levels @ level,
            levels @ levels.T,
        )

    @cached_property
    def usual_slope(self) -> float:
        """The slope that is expected before any match. A query that varies much has a steeper one."""
        own = self.profiles
        spreads = own.masses @ squared_norms(self.query), own.reference_masses @ squared_norms(self.reference)
        return max(own.slope, _SHARED_SPREAD * float(spreads[0] / (spreads[1] or np.inf)) ** 0.5)

    def assess(self, plans: Floats) -> Assessment:
        """Calibrate each of a stack of plans, whose rows sum to 1."""
        own, n_features = self.profiles, len(self.slopes)
        products, gram = self.query @ self.reference.T, self.reference @ self.reference.T
        matched, lengths = own.masses @ plans, gram.diagonal()
        # Two misfits, each a quadratic in the slope: of the contrasts between parts, and of the mean level.
        within = level = 0.0
        if own.levels is not None:
            within = _WITHIN * self.usual_slope**2 * float(own.reference_masses @ lengths)
            level = float(squared_norms(own.levels[0]))
        totals = np.array([[own.masses @ squared_norms(self.query) + within], [level]]) + 1e-12
        linear = np.stack([(products * plans).sum(axis=2) @ own.masses, matched @ self.with_level])
        square = np.stack([matched @ lengths - _form(matched, gram), _form(matched, self.levels)])
        counts = np.array(
            [[_PARTS * min(_FEATURES, n_features)], [_LEVEL_WEIGHT / (1 / n_features + 1 / _HALF_LEVELS)]]
        )
        misfits, prior = totals, _SLOPE_PRECISION / self.usual_slope
        for _ in range(2):
            rise, run = ((counts / misfits * each).sum(axis=0) for each in (linear, square))
            slope = np.maximum((rise + prior) / (run + prior / self.usual_slope), 1e-3)
            misfits = np.maximum(totals - 2 * slope * linear + slope**2 * square, 1e-6 * totals)
        fits = (
            (counts * np.log(totals / misfits)).sum(axis=0)
            - _SLOPE_PRECISION * (slope / self.usual_slope - 1) ** 2
        ) / 2
        by_contrast, by_level = (counts / misfits * slope)[..., None] * (_SHARPNESS / _PARTS)
        columns = by_contrast * slope[:, None] * (matched @ gram - lengths / 2)
        columns += by_level * (self.with_level - slope[:, None] * matched @ self.levels)
        return Assessment(slope, fits, by_contrast[..., None] * products + columns[:, None])

    def relearnt(self, plan: Floats) -> Self:
        """With each link's slope estimated on this plan. It may turn a link round, or silence it."""
        own = self.profiles
        expected = plan @ own.reference
        expected = self.assess(plan[None]).slopes * (expected - own.masses @ expected)
        noise = own.masses @ (own.query - self.slopes * expected) ** 2
        ridge = _LINK_PRIOR * (noise + _NOISE_FLOOR * noise.mean()) + 1e-30
        return self.of(
            own, (own.masses @ (expected * own.query) + ridge) / (own.masses @ expected**2 + ridge)
        )


def best_plan(calibration: Calibration, penalty: Floats) -> tuple[Floats, Floats, float]:
    """The best plan by the links and a `penalty` in nats, the posterior mean of all minus it, and its fit.

    Matching and calibrating in turn has local optima, in which one type is spread over all. So it also
    starts from compositions that favour one region each, and the best fit wins.
    """
    plans = np.stack([_first_plan(calibration, matched) for matched in _compositions(calibration)])
    for _ in range(_ROUNDS):
        scores = calibration.assess(plans).scores + np.log(calibration.profiles.reference_masses) - penalty
        plans = _DAMPING * plans + (1 - _DAMPING) * softmax(scores)
    paid = _PARTS * (plans * penalty).sum(axis=2) @ calibration.profiles.masses
    fits = calibration.assess(plans).fits - paid
    best = plans[np.argmax(fits)]
    return best, np.tensordot(softmax(fits.copy()), plans, 1) - best, float(fits.max())


def _compositions(calibration: Calibration) -> Floats:
    masses, places = calibration.profiles.reference_masses, calibration.reference
    squared = squared_distances(places, places)
    squared /= masses @ squared @ masses or 1
    favoured = [int(np.argmax(masses))]
    while len(favoured) < _STARTS:
        favoured.append(int(np.argmax(squared[favoured].min(axis=0) * np.sqrt(masses))))
    return np.vstack([masses, softmax(np.log(masses) - _FAVOUR * squared[favoured])])


def _first_plan(calibration: Calibration, matched: Floats) -> Floats:
    places = calibration.usual_slope * (calibration.reference - matched @ calibration.reference)
    costs = squared_distances(calibration.query, places) / (matched @ squared_norms(places) + 1e-30)
    return softmax(np.log(matched + 1e-9) - _FIRST_SHARPNESS * costs)


def _form(rows: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.sum(rows @ matrix * rows, axis=1))
