"""One search for each view of the sides, and for each guess at their masses."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._inputs import Settings
from scmrec.models._clusters import Clusters
from scmrec.models.gromov._consensus import Candidate
from scmrec.models.gromov._masses import anchor_cost, anchored_labels, evened, shared_cost
from scmrec.models.gromov._search import search
from scmrec.models.gromov._views import ClusteredSide

# Evened masses make wrong matches fit better too. Unless anchors guard against that, they must cut
# the distortion by this factor before they are believed.
_HANDICAP = 1.3
# The weight of the Gromov term beside the anchors' cost.
_ANCHORED_ALPHA = 0.5
# Given masses are searched on this many groupings; evened ones come in several guesses already.
_GIVEN_TRIALS = 3


@dataclass(frozen=True)
class _Trial:
    view: int
    evened: bool
    clusters: tuple[Clusters, Clusters]


def find_candidates(
    x: ClusteredSide, y: ClusteredSide, settings: Settings, rng: np.random.Generator
) -> list[Candidate]:
    """The distinct good plans of all trials, with distortions that can be compared within a view."""
    trials = [trial for view in range(n_views(x, y)) for trial in _trials(x, y, view, settings)]
    if settings.limits.max_points:
        trials = trials[:1]
    found: list[Candidate] = []
    # Evened masses go first: their best plans are good starts for the given masses too.
    for wave in ([trial for trial in trials if trial.evened == even] for even in (True, False)):
        jobs = zip(wave, rng.spawn(len(wave)), strict=True)
        found = found + list(chain.from_iterable(parallel_map(partial(_run, x, y, settings, found), jobs)))
    factor = _case_for_evening(found)
    return [each if each.evened else replace(each, distortion=factor * each.distortion) for each in found]


def n_views(x: ClusteredSide, y: ClusteredSide) -> int:
    """The number of pairs of views."""
    return max(len(x.views), len(y.views))


def _trials(x: ClusteredSide, y: ClusteredSide, view: int, settings: Settings) -> list[_Trial]:
    cx, cy = (side.clusters.on(side.view(view).points) for side in (x, y))
    trials = [_Trial(view, False, (cx, cy))]
    if settings.balance != 1 and x.view(view).straight and y.view(view).straight:
        trials += [_Trial(view, True, clusters) for clusters in evened(cx, cy, len(anchored_labels(x, y)))]
    return trials


def _run(
    x: ClusteredSide,
    y: ClusteredSide,
    settings: Settings,
    earlier: list[Candidate],
    job: tuple[_Trial, np.random.Generator],
) -> list[Candidate]:
    trial, rng = job
    cost, alpha, handicap = shared_cost(x, y), settings.alpha, _HANDICAP
    if cost is None or alpha is None:
        alpha = _ANCHORED_ALPHA
    if len(anchored_labels(x, y)):
        cost, handicap = anchor_cost(x, y, trial.clusters) + (0 if cost is None else cost), 1.0
    hints = sorted((each for each in earlier if each.view == trial.view), key=lambda each: each.distortion)
    starts, n_trials = [each.plan for each in hints[:2]], 1 if trial.evened else _GIVEN_TRIALS
    found = search(*trial.clusters, settings, rng, cost=cost, alpha=alpha, hints=starts, n_trials=n_trials)
    handicap = handicap if trial.evened else 1
    return [Candidate(trial.view, each.plan, handicap * each.distortion, trial.evened) for each in found]


def _case_for_evening(found: list[Candidate]) -> float:
    """By what factor evened masses fit better. Shares that differ do so in every view, tried or not."""
    least: dict[tuple[int, bool], float] = {}
    for each in sorted(found, key=lambda each: each.distortion):
        least.setdefault((each.view, each.evened), each.distortion + 1e-3)
    ratios = [least[view, False] / least[view, True] for view, is_evened in least if is_evened]
    return max(1.0, float(np.mean(ratios))) if ratios else 1.0
