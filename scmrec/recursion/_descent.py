"""The paper's Algorithm 1, once both sides lie in one space."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from scmrec._anchors import pin_anchors
from scmrec._blocks import BLOCK_VALUES, parallel_map, sample_rows
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import barycentric_projection
from scmrec._types import Floats, Ints
from scmrec.geometry import Points
from scmrec.recursion._leaves import Piece, assemble, match_leaves
from scmrec.recursion._members import group, merge
from scmrec.recursion._split import count_parts, cut, split
from scmrec.recursion._task import Cells, Child, Rules, Task

# Pairs of cells that a descent may look at without anyone noticing. Small inputs spend them on
# exactness: a wider choice for free cells, and more rounds of polish for balanced ones.
_CHEAP_PAIRS = 2**24
_MOST_ROUNDS = 4
# A balanced descent of more query cells takes smaller, entropic leaves and no polish. That is three to ten
# times as fast, and adds about 3% to the distortion.
_LARGE = 2**16
# Beyond this many entries the coupling is most of a run's memory, and its rows are kept shorter.
_CHEAP_ENTRIES, _LEAST_PARTNERS = 2**23, 16
# Polish moves mass only between neighbours. With few parts, 2-D data stay 20% above the least cost.
_FINE_PARTS, _SMALLEST_PART = 256, 8
# A row's few entries stand for no more than about this many cells of a label. Those of a larger one weigh
# more, or its fringe would go to any small label beside it.
_SEEN = 8192
_SHORTLISTED_PAIRS = 2**22
_QUERY_SAMPLE, _REFERENCE_SAMPLE = 64, 4096


def descend(
    joint: JointEmbedding, query: Side, reference: Side, settings: Settings, rng: np.random.Generator
) -> csr_array:
    """The coupling of the placed cells at squared distance."""
    rules = _rules(joint, settings, rng)
    free = rules.balance < 1 and joint.prior is not None
    masses = reference.weights * joint.prior if free else reference.weights  # type: ignore[operator]
    if free and rules.balance == 0 and reference.labels is not None:
        sizes = np.bincount(reference.labels + 1)[reference.labels + 1]
        masses = masses * np.where(reference.labels >= 0, np.maximum(sizes / _SEEN, 1), 1)
    x = pin_anchors(joint.x, joint.y, query.labels, reference.labels)
    tags = (None, None) if joint.group_cost is None else (joint.group_cost.rows, joint.group_cost.groups)
    root = Task(
        Cells(np.arange(len(x), dtype=np.int32), x, query.weights, query.labels, tags[0]),
        Cells(np.arange(len(masses), dtype=np.int32), joint.y, masses, reference.labels, tags[1]),
    )
    if rules.balance == 1 and not rules.is_leaf(len(x), len(masses)):
        return _balanced(root, rules, rng)
    return assemble(_solve(rules, ([root], rng), is_root=True), query.weights, len(masses))


def _balanced(root: Task, rules: Rules, rng: np.random.Generator) -> csr_array:
    """Recurse from fine parts, which get the long flows right, then polish the short ones."""
    x, y, weights = root.query.points, root.reference.points, root.query.masses

    def couple(children: list[Child]) -> csr_array:
        return assemble(_solve_children(root, children, rules, rng), weights, len(root.reference))

    n_parts = rules.n_clusters or int(np.clip(len(x) // _SMALLEST_PART, 2, _FINE_PARTS))
    coupling = couple(split(root, replace(rules, n_clusters=n_parts), rng))
    if len(x) > _LARGE:
        return coupling
    for turn in range(np.clip(_CHEAP_PAIRS // (len(x) * rules.leaf_size), 1, _MOST_ROUNDS)):
        # Cells trade partners with those that go to the same place, then with those that start there.
        places = x if turn % 2 else barycentric_projection(coupling.astype(np.float32), y)
        coupling = couple(list(_regroup(places, coupling, np.arange(len(x)), rules, rng)))
    return coupling


def _solve(
    rules: Rules, job: tuple[list[Task], np.random.Generator], *, is_root: bool = False
) -> list[Piece]:
    """Match a stack of leaves, or split one larger task and recurse."""
    tasks, rng = job
    if rules.is_leaf(len(tasks[0].query), len(tasks[0].reference)):
        return match_leaves(tasks, rules)
    return _solve_children(tasks[0], split(tasks[0], rules, rng, is_root=is_root), rules, rng)


def _solve_children(task: Task, children: list[Child], rules: Rules, rng: np.random.Generator) -> list[Piece]:
    stacks = _stack(children, rules)
    jobs = zip(([child.of(task) for child in stack] for stack in stacks), rng.spawn(len(stacks)), strict=True)
    results = parallel_map(
        partial(_solve, rules), jobs, remote=rules.cost is None, progress="Matching", total=len(stacks)
    )
    return list(chain.from_iterable(results))


def _stack(children: list[Child], rules: Rules) -> list[list[Child]]:
    """Large tasks alone and first; then leaves of like size together, as many as stay in the cache."""
    stacks: list[list[Child]] = []
    n = m = BLOCK_VALUES
    for child in sorted(children, key=lambda child: -child.area):
        rows, columns = len(child.rows), len(child.columns)
        n, m = max(n, rows), max(m, columns)
        is_leaf = rules.is_leaf(rows, columns)
        size = (len(stacks[-1]) + 1) * n * m if stacks else np.inf
        # Shortlists are made leaf by leaf, so their stacks need not fit the cache.
        fits = (
            size <= _SHORTLISTED_PAIRS
            if rules.selects_first
            else size <= BLOCK_VALUES and n * m <= 2 * child.area
        )
        if is_leaf and fits:
            stacks[-1].append(child)
        else:
            stacks.append([child])
            n, m = (rows, columns) if is_leaf else (BLOCK_VALUES, BLOCK_VALUES)
    return stacks


def _regroup(
    places: Floats, coupling: csr_array, rows: Ints, rules: Rules, rng: np.random.Generator
) -> Iterator[Child]:
    """New parts of the query, each with the reference mass that it holds now.

    Matching these anew keeps both marginals, and mends what the borders of the last parts cut.
    """
    if len(rows) <= rules.leaf_size:
        held = coupling[rows]
        yield Child(rows, *merge(held.indices, held.data))
        return
    parts = cut(places[rows], count_parts(len(rows), 0, rules), rules, rng)
    for part in group(parts.labels, len(parts)):
        yield from _regroup(places, coupling, rows[part], rules, rng)


def _rules(joint: JointEmbedding, settings: Settings, rng: np.random.Generator) -> Rules:
    balance = settings.balance_or(joint.balance)
    bandwidth = joint.bandwidth
    if settings.epsilon is not None or (bandwidth is None and balance < 1):
        x = joint.x[sample_rows(len(joint.x), _QUERY_SAMPLE, rng)]
        y = joint.y[sample_rows(len(joint.y), _REFERENCE_SAMPLE, rng)]
        squared = np.square(Points(np.concatenate([x, y])).distances(np.arange(len(x)), slice(len(x), None)))
        bandwidth = _spacing(squared) if settings.epsilon is None else settings.epsilon * squared.mean()
    is_hurried = balance == 1 and len(joint.x) > max(_LARGE, settings.leaf_size)
    is_sharp = balance == 1 and bandwidth is None and not is_hurried
    return Rules(
        partitioner=settings.partitioner,
        matcher=settings.sharp_matcher if is_sharp and settings.sharp_matcher else settings.matcher,
        n_clusters=settings.n_clusters,
        leaf_size=max(2, settings.leaf_size // 2) if is_hurried else settings.leaf_size,
        balance=balance,
        bandwidth=float(bandwidth) if bandwidth else None,
        reach=int(
            np.clip(_CHEAP_PAIRS // len(joint.x), max(settings.leaf_size // 2, 16), 4 * settings.leaf_size)
        ),
        max_partners=min(joint.max_partners, max(_LEAST_PARTNERS, _CHEAP_ENTRIES // len(joint.x))),
        cost=joint.cost,
        group_cost=None if joint.group_cost is None else joint.group_cost.table,
    )


def _spacing(squared: Floats) -> float:
    """How much further, in squared distance, a cell's fifth neighbour typically is than its first."""
    rank = min(4, squared.shape[1] // 16)
    closest = np.partition(squared, rank, axis=1)[:, : rank + 1]
    return float(np.median(np.ptp(closest, axis=1)))
