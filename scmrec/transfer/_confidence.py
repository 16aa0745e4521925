"""The probability that a transferred label is right."""

import numpy as np
from scipy import sparse

from scmrec._blocks import kernel
from scmrec._rows import row_peaks
from scmrec._types import Floats, Ints
from scmrec.graph import neighbors
from scmrec.transfer._pools import draw_pools, signal
from scmrec.transfer._vote import Vote

_NEIGHBOURS = 15
# The odds that a cell's whole type is unlabelled, and how often its neighbours then have labels all the
# same, as a share of the usual rate.
_NAMELESS, _LEAK = 0.02, 0.1


def confidence(
    tally: Vote,
    coupling: sparse.csr_array,
    codes: Ints,
    x: Floats | None,
    y: Floats | None,
    rng: np.random.Generator,
) -> Floats:
    """The probability that each winner is right; 0 where there is none.

    A sharp coupling votes unanimously even at the border of two types, so the winner's share is averaged
    with two wider votes. The last needs the joint space, `x` and `y`; without it, the second counts twice.
    """
    shares = row_peaks(tally.shares)[1]
    if not shares.any():
        return shares.astype(np.float32)
    consistency = _round_trip(tally.winners, shares, coupling, codes)
    nearby = consistency if x is None or y is None else _nearby(tally.winners, consistency, codes, x, y, rng)
    certainty = np.minimum((shares + consistency + nearby) / 3, 1)
    if x is not None and y is not None and (codes < 0).any():
        certainty *= _coverage(tally.winners, codes, x, y, rng)
    return np.where(shares > 0, certainty, 0).astype(np.float32)


def _round_trip(winners: Ints, shares: Floats, coupling: sparse.csr_array, codes: Ints) -> Floats:
    """How firmly the reference cells that elected a cell's label win for all cells that they vote on."""
    entries = coupling.indptr, coupling.indices, coupling.data.astype(np.float64, copy=False)
    consistency, counts = np.zeros(len(winners)), np.zeros((len(codes), 3), np.float32)
    counts[:, 0] = codes
    _count_round_trips(*entries, winners, shares, counts, consistency)
    return consistency


@kernel
def _count_round_trips(
    indptr: Ints, indices: Ints, masses: Floats, winners: Ints, shares: Floats, counts: Floats, out: Floats
) -> None:
    """A row of `counts` holds a reference cell's code, and gathers the votes that it casts and wins."""
    for i in range(len(winners)):
        total = 0.0
        for k in range(indptr[i], indptr[i + 1]):
            total += masses[k]
        for k in range(indptr[i], indptr[i + 1] if total > 0 else indptr[i]):
            count, vote = counts[indices[k]], masses[k] / total
            count[1] += vote
            count[2] += vote * shares[i] * (count[0] == winners[i])
    for i in range(len(winners)):
        electors = won = 0.0
        for k in range(indptr[i], indptr[i + 1]):
            count = counts[indices[k]]
            if count[0] == winners[i] and count[1] > 0:
                electors += masses[k]
                won += masses[k] * count[2] / count[1]
        out[i] = won / electors if electors > 0 else 0


def _nearby(
    winners: Ints, fallback: Floats, codes: Ints, x: Floats, y: Floats, rng: np.random.Generator
) -> Floats:
    """The winner's share of the nearest labelled cells, out of as many as its label could fill."""
    near, pooled = _neighbour_codes(winners, np.flatnonzero(codes >= 0), codes, x, y, rng)
    found = np.count_nonzero(near == winners[:, None], axis=1)
    room = np.minimum(np.bincount(pooled, minlength=winners.max() + 1), _NEIGHBOURS)[winners]
    return np.where(room > 0, found / np.maximum(room, 1), fallback)


def _coverage(winners: Ints, codes: Ints, x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """The probability that labels near a cell are missing at random, and not for its whole type."""
    near, pooled = _neighbour_codes(winners, np.arange(len(codes)), codes, x, y, rng)
    labelled, usual = np.count_nonzero(near >= 0, axis=1), np.count_nonzero(pooled >= 0) / (len(pooled) + 1)
    odds = _NAMELESS * _LEAK**labelled * ((1 - _LEAK * usual) / (1 - usual)) ** (near.shape[1] - labelled)
    return np.asarray(1 / (1 + odds))


def _neighbour_codes(
    winners: Ints, columns: Ints, codes: Ints, x: Floats, y: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The codes of each query cell's neighbours in a pool drawn from `columns`, and of the whole pool."""
    pools = draw_pools(x, y, np.flatnonzero(winners >= 0), columns, rng)
    space = signal(pools.x, pools.y)
    pooled = codes[pools.columns]
    near = pooled[neighbors(pools.y @ space, _NEIGHBOURS, queries=pools.x @ space, rng=rng)[0]]
    return near[pools.stand_ins(x, space, rng)], pooled
