"""From a matcher's dense plan to a few entries in each row, without losing mass."""

import numpy as np

from scmrec._blocks import kernel
from scmrec._select import row_least
from scmrec._types import Floats, Ints
from scmrec.matchers import Problem

# An entry under this share of its row's largest is not worth storing.
_NEGLIGIBLE = np.float32(1e-3)
# A cell whose missing mass is under this share of its own is settled: float32 cannot tell more.
_SETTLED = 1e-7


def thin(plan: Floats, problem: Problem, max_partners: int) -> tuple[Ints, Ints, Floats]:
    """The number of entries in each row, then all entries' columns and values, row by row.

    Each row keeps its `max_partners` heaviest entries. In a balanced problem, the mass that this drops is
    sent back along the cheapest pairs that lack it, so both marginals still hold.
    """
    n, m = plan.shape
    columns, values = row_least(-plan, max_partners)
    counts, columns, values = without_negligible(columns, -values)
    if problem.balance < 1:
        return counts, columns, values

    rows = np.repeat(np.arange(n), counts)
    short_a, short_b = problem.a - np.bincount(rows, values, n), problem.b - np.bincount(columns, values, m)
    short_a[short_a < _SETTLED * problem.a] = 0
    short_b[short_b < _SETTLED * problem.b] = 0
    cost = -plan if problem.cost is None else np.ascontiguousarray(problem.cost, np.float32)
    more_rows, more_columns, more = np.empty(n + m, np.int32), np.empty(n + m, np.int32), np.empty(n + m)
    added = _settle(cost, short_a, short_b, more_rows, more_columns, more)
    rows = np.concatenate([rows, more_rows[:added]])
    order = np.argsort(rows, kind="stable")
    columns = np.concatenate([columns, more_columns[:added]])[order]
    values = np.concatenate([values, more[:added]], dtype=np.float32)[order]
    return np.bincount(rows, minlength=n), columns, values


def without_negligible(columns: Ints, values: Floats) -> tuple[Ints, Ints, Floats]:
    """What `thin` returns, from as many columns and values for each row. It overwrites them."""
    counts = np.empty(len(values), np.int32)
    total = _compact(columns.reshape(-1), values.reshape(-1), counts)
    return counts, columns.reshape(-1)[:total], values.reshape(-1)[:total]


@kernel
def _compact(columns: Ints, values: Floats, counts: Ints) -> int:
    width, end = len(values) // len(counts), 0
    for i in range(len(counts)):
        own_columns, own = columns[i * width : (i + 1) * width], values[i * width : (i + 1) * width]
        top, first = np.float32(0), end
        for j in range(width):
            top = own[j] if own[j] > top else top
        for j in range(width):
            value = own[j]
            columns[np.uint64(end)], values[np.uint64(end)] = own_columns[j], value
            end += int(value > top * _NEGLIGIBLE)
        counts[i] = end - first
    return end


@kernel
def _settle(cost: Floats, short_a: Floats, short_b: Floats, rows: Ints, columns: Ints, values: Floats) -> int:
    """Pair up the missing masses, cheapest column first. Each entry exhausts a row or a column."""
    lacking = np.flatnonzero(short_b > 0).astype(np.uint32)
    n_lacking, added = len(lacking), 0
    for i in range(len(cost)):
        own = cost[i]
        while short_a[i] > 0 and n_lacking:
            place, lowest = 0, np.float32(np.inf)
            for j in range(n_lacking):
                place, lowest = (j, own[lacking[j]]) if own[lacking[j]] < lowest else (place, lowest)
            best = lacking[place]
            mass = min(short_a[i], short_b[best])
            short_a[i] -= mass
            short_b[best] -= mass
            rows[added], columns[added], values[added] = i, best, mass
            added += 1
            if short_b[best] <= 0:
                n_lacking -= 1
                lacking[place] = lacking[n_lacking]
    return added
