"""Whether links carry signal: do the two sides fit better than under shuffled links?"""

from dataclasses import dataclass

import numpy as np

from scmrec._types import Floats, Ints
from scmrec.geometry import unit_rows

_SHUFFLES = 200
# In standard deviations of the shuffled fits. Links that are no better lead by 0, give or take 1.
_LEAST_LEAD = 3.0
# True links lead by about the root of their number, so of a few less is asked: this many times that root's
# excess over 2.
_LEAD_PER_ROOT = 0.8
# What is left of a label's confidence when the links do no better than shuffled ones.
_DISTRUST = 0.25


@dataclass(frozen=True)
class LinkCheck:
    """The fit of the links as they are, and then that of each shuffle."""

    fits: Floats
    #: In standard deviations of the shuffles: the better of the parts' fit and of the mean level's.
    lead: float
    n_links: int

    @property
    def notes(self) -> dict[str, float]:
        return {
            "link_fit": float(self.fits[0]),
            "link_fit_shuffled": float(self.fits[1:].mean()),
            "link_lead": self.lead,
            "link_trust": 1.0 if self.is_passed else _DISTRUST,
        }

    @property
    def is_passed(self) -> bool:
        return bool(self.lead >= min(_LEAST_LEAD, _LEAD_PER_ROOT * (self.n_links**0.5 - 2)))

    @property
    def doubts(self) -> list[str]:
        if self.is_passed:
            return []
        return [
            f"The links fit no better than shuffled ones ({self.fits[0]:.2f} against "
            f"{self.fits[1:].mean():.2f}, a lead of {self.lead:.1f} standard deviations), so the match may "
            "be arbitrary. Check the features' names, genes= and links=, and that both sides hold several "
            "cell types in common; or label a few cells with anchors=."
        ]


def check_links(
    query: Floats, reference: Floats, masses: Floats, level: Floats, rng: np.random.Generator
) -> LinkCheck:
    """Check each side's parts by linked features, given the query's parts' masses and its mean `level`.

    The fit is the mean correlation of a query part with the reference part that suits it best. A part
    counts by its mass and by how far it stands out. A query of one type has no parts that do, but its mean
    level correlates with one of the reference's parts.
    """
    columns, targets = np.ascontiguousarray(unit_rows(np.vstack([query, level])).T), unit_rows(reference).T
    weights = masses * np.linalg.norm(query, axis=1)
    weights /= weights.sum() or 1
    orders = [np.arange(len(level)), *(_shuffle(len(level), rng) for _ in range(_SHUFFLES))]
    best = np.array([(columns[order].T @ targets).max(axis=1) for order in orders])
    both = np.column_stack([best[:, :-1] @ weights, best[:, -1]])
    leads = (both[0] - both[1:].mean(axis=0)) / np.maximum(both[1:].std(axis=0), 0.2 / len(level))
    return LinkCheck(both[:, 0], float(leads.max()), len(level))


def _shuffle(n_features: int, rng: np.random.Generator) -> Ints:
    """One that leaves no link in place, unless there is only one."""
    cycle = rng.permutation(n_features)
    return np.roll(cycle, 1)[np.argsort(cycle)]
