"""The bottom of the recursion: cell against cell, a stack of leaves in each call of the matcher."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from scmrec._anchors import bind_anchors
from scmrec._blocks import parallel_map, row_blocks
from scmrec._linalg import squared_norms
from scmrec._types import Floats, Ints
from scmrec.matchers import Problem, solve
from scmrec.recursion._sparse import thin
from scmrec.recursion._task import Rules, Task

# The epsilon of a leaf that is given no bandwidth, as a share of its mean cost.
_EPSILON = 0.004
# Sweeps beyond these gain less than matching the leaves anew does.
_SWEEPS = 60
_PIECES_AT_ONCE = 32


@dataclass(frozen=True)
class Piece:
    """Whole rows of the coupling, each up to a factor."""

    rows: Ints
    counts: Ints
    columns: Ints
    values: Floats


def match_leaves(tasks: list[Task], rules: Rules) -> list[Piece]:
    """Solve the tasks as one stack, padded with points of mass 0."""
    n, m = max(len(task.query) for task in tasks), max(len(task.reference) for task in tasks)
    a, b = np.zeros((len(tasks), n)), np.zeros((len(tasks), m))
    cost = (np.empty if len(tasks) == 1 else np.zeros)((len(tasks), n, m), np.float32)
    for index, task in enumerate(tasks):
        rows, columns = len(task.query), len(task.reference)
        a[index, :rows] = task.query.masses / task.query.masses.sum()
        b[index, :columns] = task.reference.masses / task.reference.masses.sum()
        _fill_cost(task, rules, cost[index, :rows, :columns])
    stack = Problem(a=a, b=b, cost=cost, balance=rules.balance, epsilon=_EPSILON, sweeps=_SWEEPS)
    pieces = []
    for index, (task, plan) in enumerate(zip(tasks, solve(rules.matcher, stack), strict=True)):
        leaf = replace(stack, a=a[index], b=b[index], cost=cost[index])
        counts, kept, values = thin(plan, leaf, rules.max_partners)
        pieces.append(Piece(task.query.ids, counts[: len(task.query)], task.reference.ids[kept], values))
    return pieces


def assemble(pieces: list[Piece], weights: Floats, n_columns: int) -> csr_array:
    """The coupling whose row sums are `weights`."""
    counts = np.zeros(len(weights) + 1, np.int64)
    for piece in pieces:
        counts[piece.rows + 1] = piece.counts
    indptr = counts.cumsum()
    indptr = indptr.astype(np.int32 if indptr[-1] < 2**31 else np.int64)
    indices, data = np.empty(indptr[-1], indptr.dtype), np.empty(indptr[-1])

    def write(batch: list[Piece]) -> None:
        for piece in batch:
            starts, values = piece.counts.cumsum() - piece.counts, piece.values.astype(np.float64)
            places = np.repeat(indptr[piece.rows] - starts, piece.counts) + np.arange(len(values))
            values *= np.repeat(weights[piece.rows] / np.add.reduceat(values, starts), piece.counts)
            indices[places], data[places] = piece.columns, values

    list(parallel_map(write, [pieces[block] for block in row_blocks(len(pieces), 1, _PIECES_AT_ONCE)]))
    coupling = csr_array((data, indices, indptr), shape=(len(weights), n_columns))
    coupling.sum_duplicates()
    return coupling


def _fill_cost(task: Task, rules: Rules, out: Floats) -> None:
    """The leaf's cost, in the unit that makes `_EPSILON` the right epsilon."""
    query, reference = task.query, task.reference
    if rules.cost is not None:
        out[:] = rules.cost(query.ids, reference.ids)
        out -= out.min()
        out /= rules.bandwidth / _EPSILON if rules.bandwidth else out.mean() or 1
    else:
        if rules.balance == 1:
            origin, y_origin = _centre(query.points), _centre(reference.points)
        else:
            # A median, since float32 loses the distances between cells that an outlier pushes off the origin.
            some = np.sort(query.points[:: len(query) // 16 + 1], axis=0)
            origin = y_origin = some[len(some) // 2]
        # Two more coordinates let one product give |x|^2 - 2 x.y + |y|^2.
        x, y = (np.ones((len(c), len(origin) + 2), np.float32) for c in (query, reference))
        x[:, -1] = squared_norms(np.subtract(query.points, origin, out=x[:, :-2]))
        y[:, -2] = squared_norms(np.subtract(reference.points, y_origin, out=y[:, :-2]))
        x[:, :-2] *= -2
        x /= rules.bandwidth / _EPSILON if rules.bandwidth else x[:, -1].mean() + y[:, -2].mean() or 1
        np.matmul(x, y.T, out=out)
    if rules.group_cost is not None and query.tags is not None and reference.tags is not None:
        tagged = np.flatnonzero(query.tags >= 0)
        extra = (np.float32(_EPSILON) * rules.group_cost[query.tags[tagged]]).take(reference.tags, axis=1)
        out[tagged if len(tagged) < len(out) else slice(None)] += extra
    bind_anchors(out, query.labels, reference.labels)


def _centre(points: Floats) -> Floats:
    return np.full(len(points), 1 / len(points), np.float32) @ points
