"""One level of the recursion: partition both sides, match the parts, and hand each its partners' cells."""

from math import ceil, log

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._linalg import squared_distances, squared_norms
from scmrec._types import Floats, Ints
from scmrec.graph import nearest, part_means
from scmrec.matchers import Problem, solve
from scmrec.partition import Parts, fit_parts, slices
from scmrec.recursion._members import allot, find_members, group, member_masses
from scmrec.recursion._sparse import thin
from scmrec.recursion._task import Cells, Child, Rules, Task

# More parts than this make a level dearer than one more level would be.
_MOST_PARTS = 128
# Parts come out uneven. Aiming at this share of the leaf size keeps most of them under it.
_FILL = 0.3
# The partitioner sees this many cells for each part; the others join the nearest centre.
_SAMPLE_PER_PART = 12
_LEAST_SAMPLE = 256
# A split that leaves more than this share in one part is replaced, which bounds the depth.
_LARGEST_SHARE = 0.97
# Parts are few, so their plan can be sharp; the epsilon is a share of their mean cost.
_PART_EPSILON = 0.002
_MOST_PARTNERS = 8
# A free part ignores partners that get less than this share of its mass.
_LEAST_SHARE = 0.25
# A label of less than this share of the mass would have about one cell in the partitioner's sample.
_RARE = 1e-3


def split(task: Task, rules: Rules, rng: np.random.Generator, *, is_root: bool = False) -> list[Child]:
    """One child for each part of the query."""
    query, reference = task.query, task.reference
    parts = cut(
        query.points,
        count_parts(len(query), len(reference), rules),
        rules,
        rng,
        _rare_centres(reference) if is_root else None,
    )
    groups = group(parts.labels, len(parts))
    if rules.balance < 1 and np.ptp(parts.centres, axis=0).max() == 0 == np.ptp(query.points, axis=0).max():
        # Identical cells all want the same few neighbours, and no cut would narrow their choice.
        gaps = squared_norms(reference.points - query.points[0])
        columns = np.sort(np.argsort(gaps, kind="stable")[: rules.reach])
        return [Child(rows, columns, reference.masses[columns]) for rows in groups]

    # Balanced transport at squared distance is blind to a shift, so the parts follow the reference.
    shift = _mean(reference) - _mean(query) if rules.balance == 1 else 0
    centres = parts.centres + shift
    home, members = find_members(reference.points, centres, parts.overlap, rules, rng)
    masses = member_masses(reference.masses, home, members, shared=rules.balance == 1 and parts.overlap > 0)
    homes = part_means(reference.points, home, len(parts))
    filled = np.bincount(home, minlength=len(parts)) > 0
    homes[~filled] = centres[~filled]
    a = np.bincount(parts.labels, query.masses)
    b = np.array([part.sum() for part in masses]) * (filled | (rules.balance == 1))
    flows = _match_parts(centres, homes, a / a.sum(), b / b.sum(), rules)

    if rules.balance == 1:
        shares = allot(reference.points, masses, members, centres, flows)
        return [Child(rows, *share) for rows, share in zip(groups, shares, strict=True)]
    partners = (flows >= _LEAST_SHARE * flows.max(axis=1, keepdims=True)) | np.eye(len(parts), dtype=bool)
    choices = [_union([members[j] for j in np.flatnonzero(row)]) for row in partners]
    return [Child(rows, cells, reference.masses[cells]) for rows, cells in zip(groups, choices, strict=True)]


def cut(
    points: Floats, n_parts: int, rules: Rules, rng: np.random.Generator, more: Floats | None = None
) -> Parts:
    """The partitioner's parts, drawn on a sample and extended to all points, and those of `more` centres."""
    sample = sample_rows(len(points), max(_LEAST_SAMPLE, _SAMPLE_PER_PART * n_parts), rng)
    drawn = fit_parts(rules.partitioner, points[sample], n_parts, rng)
    labels, centres = drawn.labels, drawn.centres
    if len(sample) < len(points):
        centres = centres if more is None else np.concatenate([centres, more])
        labels = nearest(points, centres)
    sizes = np.bincount(labels, minlength=len(centres))
    if sizes.max() > _LARGEST_SHARE * len(points):
        return slices(points, min(n_parts, len(points)))
    return Parts((np.cumsum(sizes > 0) - 1)[labels], centres[sizes > 0], drawn.overlap)


def count_parts(n: int, m: int, rules: Rules) -> int:
    """How many parts to cut `n` query cells into, so that the fewest levels reach the leaves."""
    if rules.n_clusters is not None:
        return min(rules.n_clusters, n)
    n_leaves = max(2, n / (_FILL * rules.leaf_size), min(n, m / (4 * max(rules.leaf_size, rules.reach))))
    depth = ceil(log(n_leaves, _MOST_PARTS))
    return min(ceil(n_leaves ** (1 / depth)), n)


def _rare_centres(reference: Cells) -> Floats | None:
    """The means of the labels that a sample would miss.

    Without a part of its own such a type is cut up, and some query cells never meet their kind.
    """
    if reference.labels is None:
        return None
    places = reference.labels + 1
    shares = np.bincount(places, reference.masses) / reference.masses.sum()
    shares[0] = 0
    rare = np.flatnonzero((shares > 0) & (shares < _RARE))
    if not len(rare):
        return None
    rare = np.sort(rare[np.argsort(shares[rare], kind="stable")[:_MOST_PARTS]])
    rows = np.flatnonzero(np.isin(places, rare))
    return part_means(reference.points[rows], rare.searchsorted(places[rows]), len(rare))


def _mean(cells: Cells) -> Floats:
    return part_means(cells.points, np.zeros(len(cells), np.intp), 1, cells.masses)[0]  # type: ignore[no-any-return]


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


def _union(groups: list[Ints]) -> Ints:
    """Several times faster than `np.unique`, which hashes."""
    if len(groups) == 1:
        return groups[0]
    cells = np.sort(np.concatenate(groups))
    return cells[np.diff(cells, prepend=-1) > 0]
