"""Choosing among the solutions of all views, and telling how far the others agree."""

from dataclasses import dataclass

import numpy as np

from scmrec._linalg import barycentric_projection, squared_norms
from scmrec._types import Floats, Ints
from scmrec.models._clusters import agreement

# A solution whose distortion exceeds its view's best by this share, plus this much, is e times less likely.
_RELATIVE_DOUBT = 0.08
_ABSOLUTE_DOUBT = 0.005
# A view's vote falls with this power of its least distortion: a tenth more nearly halves it.
_VIEW_POWER = 6
_MOSTLY = 0.85


@dataclass(frozen=True)
class Candidate:
    """A plan between the parts, and the view that it was found in."""

    view: int
    plan: Floats
    distortion: float
    evened: bool


@dataclass(frozen=True)
class Consensus:
    """What the candidates come to."""

    winner: Candidate
    #: The mean of the plans that agree with the winner.
    plan: Floats
    #: Each view's share in that mean.
    views: Floats
    #: For each query part, the likelihood of the candidates that send it where the winner does.
    agreement: Floats
    #: Whether the winner needs evened masses, in that the best plan for the given ones disagrees with it.
    guessed: bool


def consensus(candidates: list[Candidate], masses: Floats, centres: Floats) -> Consensus:
    """Keep the candidate that agrees most with the rest. `centres` are the reference's, scaled."""
    plans = np.stack([each.plan for each in candidates])
    views = np.array([each.view for each in candidates])
    odds = _likelihoods(np.array([each.distortion for each in candidates]), views)
    projected = barycentric_projection(plans, centres)
    by_part = np.stack([agreement(projected, each) for each in projected])
    overall = by_part @ masses
    best = int((overall @ odds).argmax() if views.any() else odds.argmax())
    shares = odds * overall[best] ** 4
    shares /= shares.sum()
    plan = np.tensordot(shares.astype(np.float32), plans, 1)
    given = np.where([each.evened for each in candidates], -1, odds).argmax()
    guessed = candidates[best].evened and bool(overall[best, given] < _MOSTLY)
    agreed = np.clip(odds @ by_part[best], 0, 1) * _decided(plans[best], centres)
    return Consensus(candidates[best], plan, np.bincount(views, shares), agreed, guessed)


def _decided(plan: Floats, centres: Floats) -> Floats:
    """Near 1, but for query parts that the plan spreads over the whole reference, as in a shapeless blob."""
    norms = squared_norms(centres)[:, None]
    spreads = barycentric_projection(plan, norms)[:, 0] - squared_norms(barycentric_projection(plan, centres))
    whole = float(plan.sum(axis=0) @ norms[:, 0]) or 1.0
    return np.asarray(1 - np.clip(spreads / whole, 0, 1) ** 4)


def _likelihoods(distortions: Floats, views: Ints) -> Floats:
    """Each view shares one vote among its solutions; a view that fits more closely has a larger one."""
    odds = np.empty(len(distortions))
    for view in np.unique(views):
        own = distortions[views == view]
        doubt = _RELATIVE_DOUBT * own.min() + _ABSOLUTE_DOUBT
        shares = np.exp((own.min() - own) / doubt)
        odds[views == view] = shares / shares.sum() / doubt**_VIEW_POWER
    return np.asarray(odds / odds.sum())
