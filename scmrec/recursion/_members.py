"""Which reference cells, with how much of their mass, go with each part of the query."""

from itertools import pairwise

import numpy as np

from scmrec._blocks import parallel_map, row_blocks, sample_rows
from scmrec._select import column_least
from scmrec._types import Floats, Ints
from scmrec.graph import nearest, remoteness
from scmrec.recursion._task import Rules

# A free query cell also sees this share more reference cells, from just beyond its part's border.
_HALO = 0.4
_MARGIN_SAMPLE = 4096
# In a balanced cover, the mass that a cell lends to a neighbouring part must go there, so it is little.
_GUEST_SHARE = 0.05


def find_members(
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
        """The cells' homes, and for each part how much further from them it is."""
        scores = remoteness(points[rows], centres).T
        home, least = column_least(scores)
        scores -= least
        return home, scores

    def inside(rows: slice) -> tuple[Ints, list[Ints]]:
        home, margin = margins(rows)
        within = margin < borders[:, None]
        within[home, np.arange(len(home))] = True
        hits = np.flatnonzero(within)
        ends = hits.searchsorted(np.arange(len(centres) + 1) * len(home))
        hits += np.repeat(rows.start - np.arange(len(centres)) * len(home), np.diff(ends))
        return home, [hits[start:end] for start, end in pairwise(ends.tolist())]

    home, margin = margins(sample_rows(len(points), _MARGIN_SAMPLE, rng))
    shares = np.bincount(home, minlength=len(centres)) / len(home)
    shares = np.maximum(shares * (1 + overlap + slack * _HALO), slack * rules.reach / len(points))
    ranks = np.minimum(np.ceil(shares * len(home)), len(home) - 1).astype(np.intp)
    borders = np.sort(margin)[np.arange(len(centres)), ranks]
    homes, hits = zip(*parallel_map(inside, row_blocks(len(points), len(centres))), strict=True)
    return np.concatenate(homes), [np.concatenate(part) for part in zip(*hits, strict=True)]


def member_masses(masses: Floats, home: Ints, members: list[Ints], *, shared: bool) -> list[Floats]:
    """The mass that each part holds of its cells. Where it is `shared`, a cell's parts divide it."""
    if not shared:
        return [masses[cells] for cells in members]
    claims = [np.where(home[cells] == part, 1, _GUEST_SHARE) for part, cells in enumerate(members)]
    each = masses / np.bincount(np.concatenate(members), np.concatenate(claims))
    return [each[cells] * claim for cells, claim in zip(members, claims, strict=True)]


def allot(
    points: Floats, masses: list[Floats], members: list[Ints], centres: Floats, flows: Floats
) -> list[tuple[Ints, Floats]]:
    """Share each reference part out among its partners: each takes the cells that lean most its way."""
    received: list[list[tuple[Ints, Floats]]] = [[] for _ in centres]
    for cells, left, inflow in zip(members, masses, flows.T, strict=True):
        if not inflow.any():
            continue
        *minor, major = (i for i in np.argsort(inflow) if inflow[i] > 0)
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


def group(labels: Ints, n_groups: int) -> list[Ints]:
    """The ascending rows of each label."""
    order = np.argsort(labels.astype(np.min_scalar_type(n_groups)), kind="stable")
    return np.split(order, np.bincount(labels, minlength=n_groups).cumsum()[:-1])
