"""Each gene's factor and offset, estimated in turn with the match of the query's clusters to the groups."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import entr

from scmrec._linalg import squared_norms
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.geometry import unit_rows
from scmrec.models.batch._profiles import Profiles, shares

# A profile's correlation counts as that of at most this many independent genes.
_INDEPENDENT_GENES = 40
# The inverse temperature of each round, for two starts. The cold one trusts the raw profiles. The annealed
# one first takes out what close groups have in common, which a lineage's response to a stimulus needs.
_COLD, _ANNEALED = (1.0, 1.0, 1.0, 1.0), (0.1, 0.2, 0.4, 1.0, 1.0, 1.0)
# Its freer factors also fit better by splitting one type over two groups. So it is tried only on a query that
# fills about this many groups, and must leave this much less log misfit.
_BROAD, _MARGIN = 4.0, 0.03
# The query's share in the groups' proportions; the rest stays the reference's.
_ADAPTATION = 0.7
# Factors rest on this many more counts at 1, and are then raised to this power: some of each is biology.
_PRIOR_COUNTS, _FACTOR_POWER = 2.0, 0.9
# A gene's offset is believed once its expected rates vary by this many times their squared mean.
_OFFSET_PRIOR = 0.5
_LEAST_SLOPE = 0.3
# Directions in which clusters of one group differ most, such as a sample's own effect, are projected out.
_UNWANTED_AXES = 2


@dataclass(frozen=True)
class Match:
    """The query's clusters, matched to the reference's groups."""

    #: Clusters by groups, and each group's share of the query.
    responsibilities: Floats
    proportions: Floats
    #: The mean of log(1 - correlation) over the matched mass.
    misfit: float


def match_clusters(sums: Floats, masses: Floats, profiles: Profiles, prior: Floats, bias: Floats) -> Match:
    """Match clusters with these counts and masses. `bias` is added to their log odds of each group."""
    match = partial(_match, profiles.on_markers(sums), masses, profiles, prior, bias)
    cold = match(_COLD)
    if entr(masses @ cold.responsibilities).sum() < np.log(_BROAD):
        return cold
    annealed = match(_ANNEALED)
    return annealed if annealed.misfit < cold.misfit - _MARGIN else cold


def _match(
    sums: Floats, masses: Floats, profiles: Profiles, prior: Floats, bias: Floats, schedule: tuple[float, ...]
) -> Match:
    """Expectation-maximisation on the markers, at these inverse temperatures."""
    raw = profiles.on_markers(profiles.rates)
    observed, fitted = profiles.logs(shares(sums)[:, :-1]), profiles.logs(raw[:, :-1])
    strength = min(_INDEPENDENT_GENES, observed.shape[1]) / 2

    def misfits(fitted: Floats, unwanted: Floats) -> Floats:
        x, y = (unit_rows(logs - logs @ unwanted @ unwanted.T, centred=True) for logs in (observed, fitted))
        return np.asarray(np.log(1.0001 - x @ y.T))

    unwanted: Floats = np.zeros((observed.shape[1], 0))
    proportions, costs = prior, misfits(fitted, unwanted)
    for coldness in schedule:
        responsibilities = softmax(np.log(proportions) + bias - coldness * strength * costs)
        fitted = profiles.logs(calibrate(sums, masses, responsibilities, raw)[:, :-1])
        # Only once cold: while close groups still share their clusters, their contrast lies within each.
        if coldness == 1:
            proportions = prior + _ADAPTATION * (masses @ responsibilities - prior)
            unwanted = _unwanted(observed - responsibilities @ fitted, responsibilities, masses)
        costs = misfits(fitted, unwanted)
    misfit = float(masses @ np.sum(responsibilities * costs, axis=1))
    return Match(responsibilities, proportions, misfit)


def calibrate(sums: Floats, masses: Floats, responsibilities: Floats, rates: Floats) -> Floats:
    """The profiles under each gene's factor, which is observed over expected on the matched mass.

    Where a gene varies less between the clusters than it should, part of it is an offset: background.
    """
    observed, expected, prior = shares(sums), responsibilities @ rates, _PRIOR_COUNTS / sums.sum()
    factors = (masses @ observed + prior) / (masses @ expected + prior)
    mean = factors * (masses @ expected)
    contrasts, ridge = factors * expected - mean, _OFFSET_PRIOR * mean**2 + 1e-30
    slopes = (masses @ (contrasts * observed) + ridge) / (masses @ contrasts**2 + ridge)
    fitted = mean + np.clip(slopes, _LEAST_SLOPE, 1) * (factors * rates - mean)
    return shares(rates * (fitted / np.maximum(rates, 1e-30)) ** _FACTOR_POWER)


def _unwanted(residuals: Floats, responsibilities: Floats, masses: Floats) -> Floats:
    """The leading axes of what differs between the clusters of one group."""
    residuals = residuals - residuals.mean(axis=1, keepdims=True)
    residuals -= responsibilities @ (shares(responsibilities.T * masses) @ residuals)
    residuals *= np.sqrt(masses)[:, None]
    leading = np.linalg.eigh(residuals @ residuals.T)[1][:, ::-1][:, :_UNWANTED_AXES]
    axes = leading.T @ residuals
    return unit_rows(axes[squared_norms(axes) > 1e-6]).T
