"""Means of groups, the nearest centre, and k-means.

Parts need to be compact, not optimal, and are drawn thousands of times in a run. At those sizes this k-means
takes about a quarter of the time of scikit-learn's with as many rounds (`benchmarks/libraries.py`).
"""

import numpy as np

from scmrec._blocks import kernel, map_rows, sample_rows
from scmrec._linalg import squared_norms
from scmrec._select import column_least
from scmrec._types import Floats, Ints

# Further rounds move few cells.
_LLOYD_ROUNDS = 4
_SAMPLE_PER_CENTRE = 32


def part_means(points: Floats, labels: Ints, n_parts: int, weights: Floats | None = None) -> Floats:
    """The weighted mean of each part; 0 for an empty one."""
    weights = np.ones(len(labels)) if weights is None else weights
    shares = (weights / np.bincount(labels, weights, n_parts)[labels]).astype(points.dtype)
    if len(labels) != len(points) or labels.max(initial=0) >= n_parts:
        raise ValueError(f"{len(points)} points need as many labels, all under {n_parts}.")
    means = np.zeros((n_parts, *points.shape[1:]), points.dtype)
    rows = np.ascontiguousarray(points).reshape(len(labels), means[0].size)
    _add_rows(rows, labels.astype(np.intp, copy=False), shares, means.reshape(n_parts, -1))
    return means


@kernel
def _add_rows(points: Floats, labels: Ints, shares: Floats, sums: Floats) -> None:
    for i in range(len(labels)):
        row, total, share = points[i], sums[labels[i]], shares[i]
        for j in range(len(row)):
            total[j] += share * row[j]


def remoteness(points: Floats, centres: Floats) -> Floats:
    """Squared distances from points to centres, but for a constant in each row. Columns are contiguous."""
    origin = centres.mean(axis=0)
    spokes = centres - origin
    scores: Floats = (-2 * spokes) @ points.T
    scores += (squared_norms(spokes) + 2 * spokes @ origin)[:, None]
    return scores.T


def nearest(points: Floats, centres: Floats) -> Ints:
    """The nearest centre of each point."""
    return map_rows(
        lambda rows: column_least(remoteness(points[rows], centres).T)[0], len(points), 4 * len(centres)
    )


def kmeans(points: Floats, n_parts: int, rng: np.random.Generator) -> Ints:
    """A few rounds of k-means from a k-means++ start."""
    points = points - points.mean(axis=0)
    return nearest(points, _lloyd(points, points[_spread_seeds(points, n_parts, rng)]))


def spread_centres(points: Floats, n_centres: int, rng: np.random.Generator) -> Floats:
    """At most `n_centres` centres that follow the density: k-means on a sample, started at random."""
    sample = points[sample_rows(len(points), _SAMPLE_PER_CENTRE * n_centres, rng)]
    return _lloyd(sample, sample[sample_rows(len(sample), n_centres, rng)])


def _lloyd(points: Floats, centres: Floats) -> Floats:
    """Lloyd's iteration. A centre that is left without points is dropped."""
    for _ in range(_LLOYD_ROUNDS):
        labels = nearest(points, centres)
        centres = part_means(points, labels, len(centres))[np.bincount(labels, minlength=len(centres)) > 0]
    return centres


def _spread_seeds(points: Floats, n_seeds: int, rng: np.random.Generator) -> Ints:
    """k-means++: draw each seed in proportion to its squared distance from the seeds so far."""
    seeds = np.full(n_seeds, rng.integers(len(points)))
    columns = np.ascontiguousarray(points.T / (np.abs(points).max() or 1), np.float32)
    _draw_seeds(columns, rng.random(n_seeds - 1), np.full(len(points), np.inf, np.float32), seeds)
    return seeds


@kernel
def _draw_seeds(columns: Floats, draws: Floats, gaps: Floats, seeds: Ints) -> None:
    n = columns.shape[1]
    squared = np.empty(n, np.float32)
    for i in range(len(draws)):
        for j in range(n):
            squared[j] = 0
        for axis in range(len(columns)):
            column, origin = columns[axis], columns[axis, seeds[i]]
            for j in range(n):
                squared[j] += (column[j] - origin) * (column[j] - origin)
        left = 0.0
        for j in range(n):
            gaps[j] = min(gaps[j], squared[j])
            left += gaps[j]
        left, seed = draws[i] * left - gaps[0], 0
        while left > 0 and seed < n - 1:
            seed += 1
            left -= gaps[seed]
        seeds[i + 1] = seed
