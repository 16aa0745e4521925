"""The bottom of the recursion: cell against cell, a stack of leaves in each call of the matcher."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from scmrec._anchors import bind_anchors
from scmrec._blocks import kernel, parallel_map
from scmrec._linalg import distance_table, with_norms
from scmrec._select import row_least
from scmrec._types import Bools, Floats, Ints
from scmrec.matchers import Problem, solve
from scmrec.recursion._sparse import thin, without_negligible
from scmrec.recursion._task import Rules, Task

# The epsilon of a leaf that is given no bandwidth, as a share of its mean cost.
_EPSILON = 0.004
# Sweeps beyond these gain less than matching the leaves anew does.
_SWEEPS = 60
# The cost that pads a short row.
_NEVER = np.finfo(np.float32).max


@dataclass(frozen=True)
class Piece:
    """Whole rows of the coupling, each up to a factor."""

    rows: Ints
    counts: Ints
    columns: Ints
    values: Floats


def match_leaves(tasks: list[Task], rules: Rules) -> list[Piece]:
    """The rows of the coupling that these leaves hold."""
    return [_match_shortlists(tasks, rules)] if rules.selects_first else _match_stack(tasks, rules)


def _match_shortlists(tasks: list[Task], rules: Rules) -> Piece:
    """Free rows are independent, so all tasks make one problem of each row's few cheapest columns."""
    ids = np.concatenate([task.query.ids for task in tasks])
    width = min(rules.max_partners, max(len(task.reference) for task in tasks))
    columns, cost = np.zeros((len(ids), width), np.int32), np.full((len(ids), width), _NEVER, np.float32)
    room, start = np.empty(max(len(t.query) * len(t.reference) for t in tasks), np.float32), 0
    for task in tasks:
        whole = room[: len(task.query) * len(task.reference)].reshape(len(task.query), -1)
        masses = task.reference.masses
        _fill_cost(task, rules, whole, _EPSILON * np.log(masses.max() / masses))
        kept, least = row_least(whole, width)
        place = np.s_[start : (start := start + len(kept)), : kept.shape[1]]
        columns[place], cost[place] = task.reference.ids.take(kept), least
    a, b = (np.full(size, 1 / size) for size in cost.shape)
    plan = solve(rules.matcher, Problem(a=a, b=b, cost=cost, balance=0, epsilon=_EPSILON))
    return Piece(ids, *without_negligible(columns, plan))


def _match_stack(tasks: list[Task], rules: Rules) -> list[Piece]:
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

    def write(piece: Piece) -> None:
        rows, counts, columns = (
            a.astype(np.int32, copy=False) for a in (piece.rows, piece.counts, piece.columns)
        )
        _write_rows(rows, counts, columns, piece.values, weights, indptr, indices, data)

    list(parallel_map(write, pieces))
    coupling = csr_array((data, indices, indptr), shape=(len(weights), n_columns))
    coupling.sum_duplicates()
    return coupling


@kernel
def _write_rows(
    rows: Ints,
    counts: Ints,
    columns: Ints,
    values: Floats,
    weights: Floats,
    indptr: Ints,
    indices: Ints,
    data: Floats,
) -> None:
    start = 0
    for i in range(len(rows)):
        own, own_columns, total = values[start : start + counts[i]], columns[start : start + counts[i]], 0.0
        for j in range(len(own)):
            total += own[j]
        first, factor = indptr[rows[i]], weights[rows[i]] / total
        for j in range(len(own)):
            indices[np.uint64(first + j)], data[np.uint64(first + j)] = own_columns[j], factor * own[j]
        start += counts[i]


def _fill_cost(task: Task, rules: Rules, out: Floats, prices: Floats | float = 0.0) -> None:
    """The leaf's cost, in the unit that makes `_EPSILON` the right epsilon, plus each column's price."""
    query, reference = task.query, task.reference
    if rules.cost is not None:
        out[:] = rules.cost(query.ids, reference.ids)
        out -= out.min()
        out /= rules.bandwidth / _EPSILON if rules.bandwidth else out.mean() or 1
        out += prices
    else:
        if rules.balance == 1:
            origin, y_origin = _centre(query.points), _centre(reference.points)
        else:
            # A median, since float32 loses the distances between cells that an outlier pushes off the origin.
            some = np.sort(query.points[:: len(query) // 16 + 1], axis=0)
            origin = y_origin = some[len(some) // 2]
        x, y = distance_table(query.points, origin), with_norms(reference.points, y_origin)
        unit = rules.bandwidth / _EPSILON if rules.bandwidth else x[:, -1].mean() + y[:, -2].mean() or 1
        x /= unit
        y[:, -2] += unit * prices
        np.matmul(x, y.T, out=out)
    if rules.group_cost is not None and query.tags is not None and reference.tags is not None:
        _add_entries(
            np.float32(_EPSILON) * rules.group_cost[query.tags],
            query.tags >= 0,
            reference.tags % rules.group_cost.shape[1],
            out,
        )
    bind_anchors(out, query.labels, reference.labels)


@kernel
def _add_entries(table: Floats, is_used: Bools, columns: Ints, out: Floats) -> None:
    """`out += table[:, columns]`, without the copy, on the rows that are used."""
    for i in range(len(out)):
        own, row = table[i], out[i]
        if is_used[i]:
            for j in range(len(row)):
                row[j] += own[np.uint32(columns[j])]


def _centre(points: Floats) -> Floats:
    return np.full(len(points), 1 / len(points), np.float32) @ points
