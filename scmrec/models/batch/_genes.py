"""The query's counts as the reference's profiles, with a factor and an offset for each gene.

Cell i of group k has the expected counts `depth_i * (a_g * rate_kg + b_g)`. The factors `a` and offsets `b`
are estimated on the matched mass, in turn with the match of the query's clusters to the groups.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from scmrec._anchors import FORBIDDEN, bind_anchors
from scmrec._inputs import Side
from scmrec._linalg import principal_variances, squared_norms, wiener_gains
from scmrec._rows import softmax
from scmrec._types import Bools, Floats, Ints
from scmrec.geometry import unit_rows
from scmrec.graph import kmeans
from scmrec.models.batch._check import are_suspect
from scmrec.models.batch._profiles import Profiles, shares, summed

_CLUSTERS = 64
# The noise of a component, as a share of the lower quartile of their variances.
_NOISE = 0.9
# A profile's correlation counts as that of at most this many independent genes.
_INDEPENDENT_GENES = 40
# The inverse temperature of each round, for two starts. The cold one trusts the raw profiles. The annealed
# one first takes out what close groups have in common, which a lineage's response to a stimulus needs.
_COLD, _ANNEALED = (1.0, 1.0, 1.0, 1.0), (0.1, 0.2, 0.4, 1.0, 1.0, 1.0)
# The annealed start must leave this much less log misfit: its freer factors can also split one type in two.
_MARGIN = 0.035
# The query's share in the groups' proportions; the rest stays the reference's.
_ADAPTATION = 0.7
# Factors rest on this many more counts at 1, and are then raised to this power: some of each is biology.
_PRIOR_COUNTS, _FACTOR_POWER = 2.0, 0.9
# A gene's offset is believed once its expected rates vary by this many times their squared mean.
_OFFSET_PRIOR = 0.5
_LEAST_SLOPE = 0.3
# Directions in which clusters of one group differ most, such as a sample's own effect, are projected out.
_UNWANTED_AXES = 2
# The size of the negative binomial of a count, and the depth that halves the worth of a cell's counts.
_SIZE, _SATURATING_DEPTH, _WORTH = 1.5, 200.0, 0.5
# The odds that a cell is of a given other group than its cluster.
_STRAY = 0.1
# What an anchor says against its cluster being of another group, in nats.
_ANCHOR_PRICE = 10.0


@dataclass(frozen=True)
class GeneFit:
    """What the genes say of some query cells."""

    #: The cluster of each cell, and each cluster's counts.
    clusters: Ints
    sums: Floats
    #: Clusters by groups, and each group's share of the query.
    responsibilities: Floats
    proportions: Floats
    #: Cells by groups: the tempered log likelihood, 0 at each cell's best.
    likelihoods: Floats
    #: The clusters that do not show their group's markers.
    suspects: Bools

    def guess(self, rows: Ints, anchors: Ints | None) -> Floats:
        """These cells' probability of each group, by their counts and their cluster's; 0 for suspects."""
        scores = (
            self.likelihoods[rows]
            + np.log((self.responsibilities + _STRAY) * self.proportions)[self.clusters[rows]]
        )
        bind_anchors(scores, anchors, np.arange(len(self.proportions)), -FORBIDDEN)
        suspect = self.suspects[self.clusters[rows]] & (True if anchors is None else anchors < 0)
        return softmax(scores.astype(np.float32)) * (~suspect | suspect.all())[:, None]


def counted_cells(side: Side) -> Ints:
    """The cells whose counts are known."""
    if side.counts is None:
        return np.zeros(0, np.intp)
    return np.flatnonzero((side.counts @ np.ones(side.counts.shape[1], np.float32) > 0) & side.is_cell)


def fit_genes(
    counts: Any,
    cells: Floats,
    anchors: Ints | None,
    profiles: Profiles,
    prior: Floats,
    rng: np.random.Generator,
) -> GeneFit:
    """Fit query cells, which have these counts and coordinates, to groups of the `prior` proportions."""
    clusters = _cluster(cells, rng)
    sizes = np.bincount(clusters)
    sums, masses = summed(counts, clusters, len(sizes)), sizes / len(clusters)
    bias = np.zeros((len(sums), len(prior)))
    if anchors is not None:
        np.add.at(bias, (clusters[anchors >= 0], anchors[anchors >= 0]), _ANCHOR_PRICE)
    match = partial(_match, profiles.on_markers(sums), masses, profiles, prior, bias)
    cold, annealed = match(_COLD), match(_ANNEALED)
    responsibilities, proportions, _ = annealed if annealed[2] < cold[2] - _MARGIN else cold
    rates = _calibrate(sums, masses, responsibilities, profiles.rates)
    likelihoods = _likelihoods(counts, rates) * profiles.seen
    suspects = are_suspect(sums, sizes, responsibilities, profiles)
    return GeneFit(clusters, sums, responsibilities, proportions, likelihoods, suspects)


def _cluster(cells: Floats, rng: np.random.Generator) -> Ints:
    """Clusters of the query's own geometry. The root undoes part of what depth does to a cell's length."""
    if len(cells) <= _CLUSTERS:
        return np.arange(len(cells))
    centred = cells - cells.mean(axis=0)
    variances, axes = principal_variances(centred)
    gains = wiener_gains(variances, _NOISE * float(np.quantile(variances, 0.25)))
    points = centred @ (axes * np.sqrt(gains)).astype(np.float32)
    points /= (squared_norms(points)[:, None] + 1e-12) ** 0.25
    return np.unique(kmeans(points, _CLUSTERS, rng), return_inverse=True)[1]


def _match(
    sums: Floats, masses: Floats, profiles: Profiles, prior: Floats, bias: Floats, schedule: tuple[float, ...]
) -> tuple[Floats, Floats, float]:
    """Expectation-maximisation on the markers: responsibilities, proportions, and the mean log misfit."""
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
        fitted = profiles.logs(_calibrate(sums, masses, responsibilities, raw)[:, :-1])
        # Only once cold: while close groups still share their clusters, their contrast lies within each.
        if coldness == 1:
            proportions = prior + _ADAPTATION * (masses @ responsibilities - prior)
            unwanted = _unwanted(observed - responsibilities @ fitted, responsibilities, masses)
        costs = misfits(fitted, unwanted)
    return responsibilities, proportions, float(masses @ np.sum(responsibilities * costs, axis=1))


def _calibrate(sums: Floats, masses: Floats, responsibilities: Floats, rates: Floats) -> Floats:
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


def _likelihoods(counts: Any, rates: Floats) -> Floats:
    """Negative binomial, as dispersed as at the usual depth, which makes it linear in the counts.

    Deep cells are tempered: what is left of the batch effect does not average out over their counts.
    """
    depths = counts @ np.ones(counts.shape[1], np.float32)
    usual = float(np.median(depths))
    means = usual * rates + 1e-30
    scores = counts @ np.ascontiguousarray(np.log(means / (means + _SIZE)).T, np.float32)
    scores -= np.outer(depths / usual, _SIZE * np.log1p(means / _SIZE).sum(axis=1))
    scores -= scores.max(axis=1, keepdims=True)
    return np.asarray(scores * (_WORTH / (1 + (depths / _SATURATING_DEPTH) ** 2))[:, None], np.float32)
