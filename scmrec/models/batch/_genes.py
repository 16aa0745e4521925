"""The query's counts as the reference's profiles, with a factor and an offset for each gene.

Cell i of group k has the expected counts `depth_i * (a_g * rate_kg + b_g)`. The factors `a` and offsets `b`
come from the query's clusters, and then give each cell's likelihood of each group.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scmrec._anchors import FORBIDDEN, bind_anchors
from scmrec._inputs import Side
from scmrec._linalg import principal_variances, squared_norms, wiener_gains
from scmrec._rows import group_sums, softmax
from scmrec._types import Bools, Floats, Ints
from scmrec.graph import kmeans
from scmrec.models.batch._check import are_suspect
from scmrec.models.batch._factors import calibrate, match_clusters
from scmrec.models.batch._profiles import Profiles

_CLUSTERS = 64
# The noise of a component, as a share of the lower quartile of their variances.
_NOISE = 0.9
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
    return np.flatnonzero((np.diff(side.counts.indptr) > 0) & side.is_cell)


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
    sums, masses = group_sums(counts, clusters, len(sizes)), sizes / len(clusters)
    bias = np.zeros((len(sums), len(prior)))
    if anchors is not None:
        np.add.at(bias, (clusters[anchors >= 0], anchors[anchors >= 0]), _ANCHOR_PRICE)
    match = match_clusters(sums, masses, profiles, prior, bias)
    responsibilities, proportions = match.responsibilities, match.proportions
    rates = calibrate(sums, masses, responsibilities, profiles.rates)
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
