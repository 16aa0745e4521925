"""The least entries of a dense matrix's rows or columns."""

from typing import Any

import numpy as np

from scmrec._blocks import kernel
from scmrec._types import Floats, Ints

# Loops over a multiple of this many values compile to vector instructions alone.
_STRIDE = 64


def row_least(scores: Floats, k: int) -> tuple[Ints, Floats]:
    """The ascending columns of each row's `k` least scores, and those scores. None may be NaN.

    A row of fewer columns gives them all. This is several times faster than `np.argpartition`.
    """
    scores = np.ascontiguousarray(scores)
    n, m = scores.shape
    k = min(k, m)
    columns, values = np.zeros(n * k + 1, np.int32), np.zeros(n * k + 1, scores.dtype)
    _fill_least(scores, k, _STRIDE * max(round((m * k) ** 0.5 / 160), k // 40 + 1), columns, values)
    return columns[:-1].reshape(n, k), values[:-1].reshape(n, k)


def column_least(scores: Floats) -> tuple[Ints, Floats]:
    """The first row that holds each column's least score, and that score.

    For a few long rows this takes a third of the time of `argmin`, in either layout.
    """
    rows, least = np.zeros(scores.shape[1], np.int32), scores[0].copy()
    _lower(np.ascontiguousarray(scores), rows, least)
    return rows.astype(np.intp), least


@kernel
def _lower(scores: Floats, rows: Ints, least: Floats) -> None:
    for i in range(1, len(scores)):
        row = scores[i]
        for j in range(len(row)):
            rows[j] = max(rows[j], np.int32(i * (row[j] < least[j])))
        for j in range(len(row)):
            least[j] = row[j] if row[j] < least[j] else least[j]


@kernel
def _fill_least(scores: Floats, k: int, n_lanes: int, columns: Ints, values: Floats) -> None:
    """Deal a row's entries out to lanes. The `k` least lie in the `k` lanes that have the least minima."""
    m = scores.shape[1]
    minima, found = np.empty(n_lanes, scores.dtype), np.empty(m + _STRIDE, scores.dtype)
    lanes, where = np.empty(n_lanes + 1, np.uint32), np.empty(m + 1, np.uint32)
    for i in range(len(scores)):
        row = scores[i]
        for j in range(n_lanes):
            minima[j] = np.inf
        for start in range(0, m, n_lanes):
            chunk = row[start : start + n_lanes]
            for j in range(len(chunk)):
                minima[j] = chunk[j] if chunk[j] < minima[j] else minima[j]
        bound, n_open, n_found = _bound(minima, n_lanes, k, 3, scores.dtype.type(np.inf)), 0, 0
        # From here on every entry is written, and only a wanted one moves the end on: branches cost more.
        for j in range(n_lanes):
            lanes[np.uint64(n_open)] = j
            n_open += minima[j] <= bound
        for start in range(0, m, n_lanes):
            while n_open and start + lanes[n_open - 1] >= m:
                n_open -= 1
            for j in range(n_open):
                column = np.uint32(start + lanes[j])
                where[np.uint64(n_found)] = column
                n_found += row[column] <= bound
        for j in range(n_found):
            found[j] = row[where[j]]
        for j in range(_STRIDE):
            found[np.uint64(n_found + j)] = np.inf
        bound, n_ties, end = _bound(found, n_found, k, 1, bound), k, i * k
        for j in range(n_found):
            n_ties -= found[j] < bound
        for j in range(n_found):
            columns[np.uint64(end)], values[np.uint64(end)] = where[j], found[j]
            is_tie = found[j] == bound
            end += (found[j] < bound) | (is_tie & (n_ties > 0))
            n_ties -= is_tie


@kernel
def _bound(values: Floats, n: int, k: int, step: int, ceiling: Any) -> Any:
    """The least of every `step`-th value that `k` values do not exceed, or else the `ceiling`.

    Infinity pads the `n` values to a multiple of `_STRIDE`.
    """
    bound = ceiling
    for i in range(0, n, step):
        if values[i] < ceiling:
            count = np.int32(0)
            for j in range(-(-n // _STRIDE) * _STRIDE):
                count = np.int32(count + (values[j] <= values[i]))
            bound = min(bound, values[i] if count >= k else bound)
    return bound
