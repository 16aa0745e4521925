"""From a matcher's dense plan to a few entries in each row, without losing mass."""

import numpy as np

from scmrec._blocks import kernel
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
    counts = np.zeros(n, np.int32)
    columns, values = np.empty(n * max_partners + 1, np.int32), np.empty(n * max_partners + 1, np.float32)
    total = _keep_heaviest(plan, max_partners, counts, columns, values)
    columns, values = columns[:total], values[:total]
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


@kernel
def _keep_heaviest(plan: Floats, max_partners: int, counts: Ints, columns: Ints, values: Floats) -> int:
    """Write each row's largest entries in column order, and return how many there are in all.

    Every loop here is free of branches. The maxima of 64 interleaved lanes bound the last kept
    value from below, which leaves only a few entries to rank against each other.
    """
    n, m = plan.shape
    lanes, found, where = np.empty(64, np.float32), np.empty(m + 1, np.float32), np.empty(m + 1, np.int32)
    total = 0
    for i in range(n):
        row = plan[i]
        lanes[:] = 0
        for start in range(0, m, 64):
            chunk = row[start : start + 64]
            for j in range(len(chunk)):
                lanes[j] = chunk[j] if chunk[j] > lanes[j] else lanes[j]
        top, bound = np.float32(0), np.float32(0)
        for j in range(64):
            above = np.int32(0)
            for k in range(64):
                above = np.int32(above + (lanes[k] >= lanes[j]))
            top = max(top, lanes[j])
            bound = max(bound, lanes[j] if above >= max_partners else np.float32(0))
        if top == 0:
            continue
        bound, n_found = max(bound, top * _NEGLIGIBLE), 0
        for j in range(m):
            where[np.uint32(n_found)] = j
            n_found += row[j] >= bound
        if n_found > 4 * max_partners + 64:  # Many entries tie with the bound: a few of them will do.
            tied, n_tied, n_found = n_found, 0, 0
            for j in range(tied):
                where[n_found] = where[j]
                n_tied += row[where[j]] == bound
                n_found += row[where[j]] > bound or n_tied <= max_partners
        for j in range(n_found):
            found[j] = row[where[j]]
        first = total
        for j in range(n_found):
            heavier, earlier = np.int32(0), np.int32(0)
            for k in range(n_found):
                heavier = np.int32(heavier + (found[k] > found[j]))
                earlier = np.int32(earlier + ((found[k] == found[j]) & (k < j)))
            columns[total], values[total] = where[j], found[j]
            total += int(heavier + earlier < max_partners)
        counts[i] = total - first
    return total


@kernel
def _settle(cost: Floats, short_a: Floats, short_b: Floats, rows: Ints, columns: Ints, values: Floats) -> int:
    """Pair up the missing masses, cheapest column first. Each entry exhausts a row or a column."""
    n, m = cost.shape
    added = 0
    for i in range(n):
        while short_a[i] > 0:
            best, lowest = -1, np.float32(np.inf)
            for j in range(m):
                if cost[i, j] < lowest and short_b[j] > 0:
                    best, lowest = j, cost[i, j]
            if best < 0:
                return added
            mass = min(short_a[i], short_b[best])
            short_a[i] -= mass
            short_b[best] -= mass
            rows[added], columns[added], values[added] = i, best, mass
            added += 1
    return added
