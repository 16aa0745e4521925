"""The reference's groups as profiles of expression, and the genes that mark them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scmrec._rows import group_sums
from scmrec._types import Bools, Floats, Ints

# A group's rate of a gene has a gamma prior of this shape around the mean of all groups.
_PRIOR_COUNTS = 0.7
# Profiles are compared as log(1 + rate), where the mean gene has this rate.
_MEAN_RATE = 10.0
# Markers of each group, and the fewest in all.
_MARKERS, _FEWEST_MARKERS = 15, 300


@dataclass(frozen=True)
class Profiles:
    """Each group's share of each gene's counts."""

    #: Groups by genes; each row sums to 1.
    rates: Floats
    #: Whether a group has any cell with counts. One that has none has the mean profile.
    seen: Bools
    #: Each group's genes, from the one that it expresses most above the other groups.
    ranking: Ints
    #: The same rates for each part of a group, which tell how much a broad group varies within.
    part_rates: Floats

    @cached_property
    def markers(self) -> Ints:
        """The genes that mark any group."""
        return np.unique(self.ranking[:, : max(_MARKERS, _FEWEST_MARKERS // len(self.rates))])

    def per_group(self, n_markers: int) -> int:
        """That many markers, or as many as a small panel has for each group."""
        return min(n_markers, max(2, self.rates.shape[1] // len(self.rates)))

    def logs(self, rates: Floats, depths: Floats | float = np.inf) -> Floats:
        """Rates on the scale where profiles are compared. With `depths`, one count matters little."""
        return np.asarray(np.log(1 + rates / (1 / (_MEAN_RATE * self.rates.shape[1]) + 1 / depths)))

    def on_markers(self, rates: Floats) -> Floats:
        """The markers' columns, and a last one for all other genes."""
        marked = rates[:, self.markers]
        return np.column_stack([marked, np.maximum(rates.sum(axis=1) - marked.sum(axis=1), 0)])


def fit_profiles(counts: Any, parts: Ints, owners: Ints) -> Profiles | None:
    """The posterior mean profiles of cells in these parts; None unless two groups have counts."""
    part_sums = group_sums(counts, parts, len(owners))
    sums = np.add.reduceat(part_sums, np.flatnonzero(np.diff(owners, prepend=-1)))
    totals = sums.sum(axis=1, keepdims=True)
    if np.count_nonzero(totals) < 2 or counts.shape[1] < 2:
        return None
    mean = shares(sums).sum(axis=0) / np.count_nonzero(totals) + 0.1 / totals.sum()
    rates = _posterior(sums, mean)
    logs = np.log(1 + _MEAN_RATE * rates.shape[1] * rates)
    ranking = np.argsort(logs.mean(axis=0) - logs, axis=1, kind="stable")[:, :_FEWEST_MARKERS]
    return Profiles(rates, totals[:, 0] > 0, ranking, _posterior(part_sums, rates[owners]))


def _posterior(sums: Floats, prior: Floats) -> Floats:
    return shares(prior * (sums + _PRIOR_COUNTS) / (sums.sum(axis=1, keepdims=True) * prior + _PRIOR_COUNTS))


def shares(values: Floats) -> Floats:
    """Rows that sum to 1, or stay 0."""
    return np.asarray(values / np.maximum(values.sum(axis=-1, keepdims=True), 1e-30))
