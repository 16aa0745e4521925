"""One level of the recursion: partition both sides, match the parts, and hand each its partners' cells."""

from math import ceil, log

import numpy as np

from scmrec._blocks import parallel_map, row_blocks, sample_rows
from scmrec._types import Floats, Ints
from scmrec.geometry import squared_distances, squared_norms
from scmrec.matchers import Problem, solve
from scmrec.partition import Parts, fit_parts, nearest, part_means, remoteness, slices
from scmrec.recursion._sparse import thin
from scmrec.recursion._task import Cells, Child, Rules, Task

# More parts than this make a level dearer than one more level would be.
_MOST_PARTS = 128
# Parts come out uneven. Aiming at this share of the leaf size keeps most of them under it.
_FILL = 0.6
# The partitioner sees this many cells for each part; the others join the nearest centre.
_SAMPLE_PER_PART = 12
_LEAST_SAMPLE = 256
# A split that leaves more than this share in one part is replaced, which bounds the depth.
_LARGEST_SHARE = 0.97
# A free query cell also sees this share more reference cells, from just beyond its part's border.
_HALO = 0.4
_MARGIN_SAMPLE = 4096
# Parts are few, so their plan can be sharp; the blur is a share of their mean cost.
_PART_EPSILON = 0.002
_MOST_PARTNERS = 8
# A free part ignores partners that get less than this share of its mass.
_LEAST_SHARE = 0.25


def split(task: Task, rules: Rules, rng: np.random.Generator) -> list[Child]:
    """One child for each part of the query."""
    query, reference = task.query, task.reference
    parts = cut(query.points, _n_parts(task, rules), rules, rng)
    groups = group(parts.labels, len(parts))
    if rules.balance < 1 and np.ptp(parts.centres, axis=0).max() == 0 == np.ptp(query.points, axis=0).max():
        # Identical cells all want the same few neighbours, and no cut would narrow their choice.
        gaps = squared_norms(reference.points - query.points[0])
        columns = np.sort(np.argsort(gaps, kind="stable")[: rules.reach])
        return [Child(rows, columns, reference.masses[columns]) for rows in groups]

    # Balanced transport at squared distance is blind to a shift, so the parts follow the reference.
    shift = _mean(reference) - _mean(query) if rules.balance == 1 else 0
    centres = parts.centres + shift
    home, members = _members(reference.points, centres, parts.overlap, rules, rng)
    masses = reference.masses
    if rules.balance == 1 and parts.overlap:
        masses = masses / np.bincount(np.concatenate(members))
    homes = part_means(reference.points, home, len(parts))
    filled = np.bincount(home, minlength=len(parts)) > 0
    homes[~filled] = centres[~filled]
    a = np.bincount(parts.labels, query.masses)
    b = np.array([masses[columns].sum() for columns in members]) * (filled | (rules.balance == 1))
    flows = _match_parts(centres, homes, a / a.sum(), b / b.sum(), rules)

    if rules.balance == 1:
        shares = _allot(reference.points, masses, members, centres, flows)
        return [Child(rows, *share) for rows, share in zip(groups, shares, strict=True)]
    partners = (flows >= _LEAST_SHARE * flows.max(axis=1, keepdims=True)) | np.eye(len(parts), dtype=bool)
    choices = [_union([members[j] for j in np.flatnonzero(row)]) for row in partners]
    return [Child(rows, columns, masses[columns]) for rows, columns in zip(groups, choices, strict=True)]


def cut(points: Floats, n_parts: int, rules: Rules, rng: np.random.Generator) -> Parts:
    """The partitioner's parts, drawn on a sample and extended to all points."""
    sample = sample_rows(len(points), max(_LEAST_SAMPLE, _SAMPLE_PER_PART * n_parts), rng)
    drawn = fit_parts(rules.partitioner, points[sample], n_parts, rng)
    labels = drawn.labels if len(sample) == len(points) else nearest(points, drawn.centres)
    sizes = np.bincount(labels, minlength=len(drawn))
    if sizes.max() > _LARGEST_SHARE * len(points):
        return slices(points, min(n_parts, len(points)))
    return Parts((np.cumsum(sizes > 0) - 1)[labels], drawn.centres[sizes > 0], drawn.overlap)


def group(labels: Ints, n_groups: int) -> list[Ints]:
    """The ascending rows of each label."""
    order = np.argsort(labels.astype(np.min_scalar_type(n_groups)), kind="stable")
    return np.split(order, np.bincount(labels, minlength=n_groups).cumsum()[:-1])


def _n_parts(task: Task, rules: Rules) -> int:
    n, m = len(task.query), len(task.reference)
    if rules.n_clusters is not None:
        return min(rules.n_clusters, n)
    n_leaves = max(2, n / (_FILL * rules.leaf_size), min(n, m / (4 * max(rules.leaf_size, rules.reach))))
    depth = ceil(log(n_leaves, _MOST_PARTS))
    return min(ceil(n_leaves ** (1 / depth)), n)


def _mean(cells: Cells) -> Floats:
    return part_means(cells.points, np.zeros(len(cells), np.intp), 1, cells.masses)[0]  # type: ignore[no-any-return]


def _members(
    points: Floats, centres: Floats, overlap: float, rules: Rules, rng: np.random.Generator
) -> tuple[Ints, list[Ints]]:
    """Each reference cell's nearest part, and each part's cells with those just beyond its border."""
    slack = 1 - rules.balance
    if slack == overlap == 0:
        home = nearest(points, centres)
        return home, group(home, len(centres))
    if slack * rules.reach >= len(points):
        return nearest(points, centres), [np.arange(len(points))] * len(centres)

    def margins(rows: Ints | slice) -> tuple[Ints, Floats]:
        scores = remoteness(points[rows], centres)
        home = scores.argmin(axis=1)
        scores -= scores[np.arange(len(home)), home, None]
        return home, scores

    def inside(rows: slice) -> tuple[Ints, Ints]:
        home, margin = margins(rows)
        within = margin < borders
        within[np.arange(len(home)), home] = True
        return home, np.flatnonzero(within) + rows.start * len(centres)

    home, margin = margins(sample_rows(len(points), _MARGIN_SAMPLE, rng))
    shares = np.bincount(home, minlength=len(centres)) / len(home)
    shares = np.maximum(shares * (1 + overlap + slack * _HALO), slack * rules.reach / len(points))
    ranks = np.minimum(np.ceil(shares * len(home)), len(home) - 1).astype(np.intp)
    borders = np.sort(margin.T)[np.arange(len(centres)), ranks]
    homes, hits = zip(*parallel_map(inside, row_blocks(len(points), len(centres))), strict=True)
    cells, parts = np.divmod(np.concatenate(hits), len(centres))
    return np.concatenate(homes), [cells[rows] for rows in group(parts, len(centres))]


def _match_parts(x: Floats, y: Floats, a: Floats, b: Floats, rules: Rules) -> Floats:
    """The matcher's plan between the parts, with a few partners for each."""
    filled, origin = np.flatnonzero(b), x.mean(axis=0)
    cost = squared_distances(x - origin, y[filled] - origin)
    cost /= a @ cost @ b[filled] or 1
    problem = Problem(a=a, b=b[filled], cost=cost, balance=rules.balance, epsilon=_PART_EPSILON)
    counts, columns, values = thin(solve(rules.matcher, problem), problem, _MOST_PARTNERS)
    flows = np.zeros((len(a), len(b)))
    np.add.at(flows, (np.repeat(np.arange(len(a)), counts), filled[columns]), values)
    return flows


def _allot(
    points: Floats, masses: Floats, members: list[Ints], centres: Floats, flows: Floats
) -> list[tuple[Ints, Floats]]:
    """Share each reference part out among its partners: each takes the cells that lean most its way."""
    received: list[list[tuple[Ints, Floats]]] = [[] for _ in centres]
    for cells, inflow in zip(members, flows.T, strict=True):
        if not inflow.any():
            continue
        *minor, major = (i for i in np.argsort(inflow) if inflow[i] > 0)
        left = masses[cells]
        dues = inflow * (left.sum() / inflow.sum())
        leanings = (centres[minor] - centres[major]) @ points[cells].T
        for partner, leaning in zip(minor, leanings, strict=True):
            order = np.argsort(-leaning)
            offered = left[order]
            taken = np.minimum(dues[partner] - offered.cumsum() + offered, offered)
            order, taken = order[taken > 0], taken[taken > 0]
            left[order] -= taken
            received[partner].append((cells[order], taken))
        received[major].append((cells[left > 0], left[left > 0]))
    return [merge(*map(np.concatenate, zip(*shares, strict=True))) for shares in received]


def merge(columns: Ints, masses: Floats) -> tuple[Ints, Floats]:
    """Each column once, ascending, with its masses summed."""
    distinct, place = np.unique(columns, return_inverse=True)
    return distinct, np.bincount(place, masses)


def _union(groups: list[Ints]) -> Ints:
    return groups[0] if len(groups) == 1 else np.unique(np.concatenate(groups))
