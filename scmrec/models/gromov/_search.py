"""The top level: Gromov-Wasserstein between parts, from many starts at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scmrec._inputs import Settings
from scmrec._linalg import barycentric_projection, pairwise_distances, squared_distances
from scmrec._types import Floats
from scmrec.matchers import Problem, objective, round_plan, solve
from scmrec.models._clusters import Clusters, agreement
from scmrec.partition import fit_parts

# Starts run on this many groups of parts, which each trial draws anew.
_GROUPS = 24
_STARTS = 32
# A matcher that takes one problem at a time is given fewer.
_SINGLE_STARTS = 8
_PINS = 3
_PIN_EPSILON = 0.05
_KEPT = 4
# Epsilons, with distances scaled to mean 1, and the steps taken at each.
_COARSE = ((0.05, 6), (0.02, 5))
_FINE = ((0.015, 6),)
_SWEEPS = 12
# Plans that agree on more of the mass than this are one solution.
_SAME = 0.93
_QUANTILES = np.linspace(0.02, 0.98, 16)


@dataclass(frozen=True)
class Solution:
    """A local minimum: a plan between the parts, and the root of its objective."""

    plan: Floats
    distortion: float


def search(
    x: Clusters,
    y: Clusters,
    settings: Settings,
    rng: np.random.Generator,
    *,
    cost: Floats | None = None,
    alpha: float = 1.0,
    hints: Sequence[Floats] = (),
    n_trials: int = 3,
) -> list[Solution]:
    """The best few distinct balanced plans between two clusters, best first.

    `cost` is an optional cost across the sides, in units of the squared mean distance; it has the
    weight `1 - alpha`. `hints` are further plans to start from.
    """
    x, y = x.scaled(), y.scaled()
    if settings.limits.max_points:
        problem = _problem(x, y, cost, alpha)
        return _settle(problem, _starts(problem, 1, rng), _FINE, settings)
    found = [each for _ in range(n_trials) for each in _trial(x, y, cost, alpha, settings, rng)]
    starts = np.stack([*(each.plan for each in _distinct(found, x.masses, y.centres)), *hints])
    return _distinct(_settle(_problem(x, y, cost, alpha), starts, _FINE, settings), x.masses, y.centres)


def _trial(
    x: Clusters, y: Clusters, cost: Floats | None, alpha: float, settings: Settings, rng: np.random.Generator
) -> list[Solution]:
    """Search on one grouping of the parts, and spread the best plans back over the parts."""
    (gx, x_shares), (gy, y_shares) = _group(x, settings, rng), _group(y, settings, rng)
    problem = _problem(gx, gy, None if cost is None else x_shares @ cost @ y_shares.T, alpha)
    n_starts = _STARTS if settings.limits.batched else _SINGLE_STARTS
    found = _settle(problem, _starts(problem, n_starts, rng), _COARSE, settings)
    best = _distinct(found, gx.masses, gy.centres)
    return [replace(each, plan=x_shares.T @ each.plan @ y_shares) for each in best]


def _group(clusters: Clusters, settings: Settings, rng: np.random.Generator) -> tuple[Clusters, Floats]:
    """Groups of parts, and each part's share of its group: `(groups, parts)`."""
    labels = fit_parts(settings.partitioner, clusters.centres, _GROUPS, rng).labels
    groups = Clusters.of(clusters.centres, labels, clusters.masses)
    return groups, groups.means(np.eye(len(labels), dtype=np.float32))


def _problem(x: Clusters, y: Clusters, cost: Floats | None, alpha: float) -> Problem:
    return Problem(
        a=x.masses,
        b=y.masses,
        cost=None if cost is None else cost.astype(np.float32),
        dx=pairwise_distances(x.centres),
        dy=pairwise_distances(y.centres),
        alpha=1.0 if cost is None else alpha,
        sweeps=_SWEEPS,
    )


def _starts(problem: Problem, n_starts: int, rng: np.random.Generator) -> Floats:
    """Plans that pin a few random pairs of parts; the first pairs parts whose distances are alike."""
    assert problem.dx is not None
    assert problem.dy is not None
    a, b = problem.a, problem.b
    rows, columns = (rng.choice(len(masses), (n_starts, _PINS), p=masses) for masses in (a, b))
    costs = squared_distances(problem.dx[rows].mT, problem.dy[columns].mT) / _PINS
    costs[0] = squared_distances(_spectrum(problem.dx, a), _spectrum(problem.dy, b)) / len(_QUANTILES)
    if problem.cost is not None:
        costs[::2] = problem.alpha * costs[::2] + (1 - problem.alpha) * problem.cost
        costs[1:2] = problem.cost
    plans = np.exp(np.maximum((costs.min(axis=2, keepdims=True) - costs) / _PIN_EPSILON, -20))
    for _ in range(4):
        plans *= (b / plans.sum(axis=1))[:, None, :]
        plans *= (a / plans.sum(axis=2))[:, :, None]
    return round_plan(plans, a, b)


def _spectrum(between: Floats, masses: Floats) -> Floats:
    """Quantiles of each part's distances to the others, which no isometry changes."""
    order = np.argsort(between, axis=1)
    ranks = (masses[order].cumsum(axis=1)[:, :, None] < _QUANTILES).sum(axis=1)
    return np.take_along_axis(between, np.take_along_axis(order, ranks, axis=1), axis=1)


def _settle(
    problem: Problem, plans: Floats, stages: tuple[tuple[float, int], ...], settings: Settings
) -> list[Solution]:
    """Descend from each plan through the stages of falling epsilon."""
    arrays = {name: np.broadcast_to(a, (len(plans), *a.shape)) for name, a in problem.arrays.items()}
    stack = replace(problem, **arrays)  # type: ignore[arg-type]
    for relative, steps in stages:
        epsilon = relative if settings.epsilon is None else settings.epsilon * relative / _FINE[-1][0]
        plans = solve(settings.matcher, replace(stack, start=plans, epsilon=epsilon, steps=steps))
    roots = np.sqrt(np.maximum(objective(stack, plans), 0))
    return [Solution(plan, float(root)) for plan, root in zip(plans, roots, strict=True)]


def _distinct(found: list[Solution], masses: Floats, centres: Floats) -> list[Solution]:
    """The best few solutions, without those that repeat a better one."""
    found = sorted(found, key=lambda each: each.distortion)
    projected = barycentric_projection(np.stack([each.plan for each in found]), centres)
    left, kept = np.arange(len(found)), list[Solution]()
    while len(left) and len(kept) < _KEPT:
        best, left = left[0], left[1:]
        kept.append(found[best])
        left = left[agreement(projected[left], projected[best]) @ masses < _SAME]
    return kept
