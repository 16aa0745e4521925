"""The probability that a transferred label is right."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from scmrec._blocks import kernel
from scmrec._rows import row_peaks
from scmrec._types import Bools, Floats, Ints
from scmrec.graph import neighbors
from scmrec.transfer._pools import IsCell, draw_pools, signal
from scmrec.transfer._vote import Vote

_NEIGHBOURS = 15
# The log odds that a label is right are the mean of `vote_signs` with these weights, which
# benchmarks/calibration.py fits.
_WEIGHTS = (0.15, 0.22, 0.63)
# No share is believed to be nearer than this to 0 or 1.
_SLACK = 0.01
# The odds that a cell's whole type is unlabelled, and how often its neighbours then have labels all the
# same, as a share of the usual rate.
_NAMELESS, _LEAK = 0.02, 0.1


@dataclass(frozen=True)
class Confidence:
    """How sure a vote is, if the reference has the cell's type."""

    #: The probability that each winner is right; 0 where there is none.
    of_winners: Floats
    #: For each query cell, the codes of its nearest labelled reference cells; None without a joint space.
    nearby: Ints | None = None

    def probabilities(self, tally: Vote, agreement: Floats | None) -> Floats:
        """Cells by labels. A winner has its own probability, and the others share the rest by their votes.

        As far as the match itself is in doubt, all labels that the reference has are equally likely.
        """
        table = tally.shares.astype(np.float32).toarray()
        rows, present = np.flatnonzero(tally.winners >= 0), tally.present.astype(np.float32)
        table = table[rows] + _SLACK * present / present.sum()
        for codes in () if self.nearby is None else self.nearby[rows].T:
            table[np.arange(len(rows)), codes] += 1 / _NEIGHBOURS
        winners, sure = (np.arange(len(rows)), tally.winners[rows]), self.of_winners[rows]
        table[winners] = 0
        table *= ((1 - sure) / np.maximum(table.sum(axis=1), 1e-30))[:, None]
        # No label is likelier than the one that was given.
        np.minimum(table, (1 - _SLACK) * sure[:, None], out=table)
        table[winners] = np.maximum(sure, 1e-30)
        trust = (
            np.float32(1) if agreement is None else np.maximum(agreement[rows, None], 1e-3).astype(np.float32)
        )
        whole = np.zeros(tally.shares.shape, np.float32)
        whole[rows] = (
            table * (trust / table.sum(axis=1, keepdims=True)) + (1 - trust) * present / present.sum()
        )
        return whole


def confidence(
    tally: Vote,
    coupling: sparse.csr_array,
    codes: Ints,
    joint: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    is_cell: IsCell = (None, None),
    balance: float = 0.0,
    *,
    is_posterior: bool = False,
) -> Confidence:
    """Calibrate a vote on the reference's label `codes`.

    A sharp coupling votes unanimously even at the border of two types, so two wider votes count too. The
    second needs the `joint` space; without it, the first counts twice. A coupling that `is_posterior` is
    as wide as the doubt, and its own vote is the probability.
    """
    voted = tally.winners >= 0
    if not voted.any() or np.count_nonzero(tally.present) == 1:
        certainty, nearby = voted.astype(np.float64), None
    elif is_posterior:
        certainty, nearby = row_peaks(tally.shares)[1].astype(np.float64) * (1 - _SLACK), None
    else:
        nearby = None if joint is None else _neighbour_codes(tally, codes >= 0, codes, joint, is_cell, rng)
        certainty = expit(vote_signs(tally, coupling, codes, nearby, balance) @ _WEIGHTS)
    if joint is not None and voted.any() and (codes < 0).any():
        certainty *= _coverage(
            *_neighbour_codes(tally, np.ones(len(codes), bool), codes, joint, is_cell, rng)
        )
    return Confidence(np.where(voted, certainty, 0).astype(np.float32), None if nearby is None else nearby[0])


def vote_signs(
    tally: Vote, coupling: sparse.csr_array, codes: Ints, nearby: tuple[Ints, Ints] | None, balance: float
) -> Floats:
    """The winner's log odds in the cell's own vote, in the round trip, and among its neighbours.

    A `balance` forces cells into other types wherever the shares differ, and then only the neighbours tell.
    """
    shares = row_peaks(tally.shares)[1]
    own, round_trip = (
        np.log((each + _SLACK) / (1 + _SLACK - each))
        for each in (shares, _round_trip(tally.winners, shares, coupling, codes))
    )
    if nearby is None:
        return np.column_stack([own, round_trip, round_trip])
    found = np.count_nonzero(nearby[0] == tally.winners[:, None], axis=1)
    # A rare label cannot fill all the places. Half a cell is Jeffreys' prior.
    room = np.minimum(np.bincount(nearby[1], minlength=len(tally.present)), _NEIGHBOURS)[tally.winners]
    around = np.log((found + 0.5) / (room - found + 0.5))
    return np.column_stack([*(each + balance * (around - each) for each in (own, round_trip)), around])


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
        columns, own = indices[indptr[i] : indptr[i + 1]], masses[indptr[i] : indptr[i + 1]]
        total, winner, share = 0.0, np.float32(winners[i]), np.float32(shares[i])
        for k in range(len(own)):
            total += own[k]
        for k in range(len(own) if total > 0 else 0):
            j, vote = np.uint32(columns[k]), np.float32(own[k] / total)
            counts[j, 1] += vote
            counts[j, 2] += vote * share * (counts[j, 0] == winner)
    for cell in range(len(counts)):
        counts[cell, 2] = counts[cell, 2] / counts[cell, 1] if counts[cell, 1] > 0 else 0
    for i in range(len(winners)):
        columns, own = indices[indptr[i] : indptr[i + 1]], masses[indptr[i] : indptr[i + 1]]
        electors, won, winner = 0.0, 0.0, np.float32(winners[i])
        for k in range(len(own)):
            j = np.uint32(columns[k])
            mass = own[k] * (counts[j, 0] == winner)
            electors += mass
            won += mass * counts[j, 2]
        out[i] = won / electors if electors > 0 else 0


def _coverage(near: Ints, pooled: Ints) -> Floats:
    """The probability that labels near a cell are missing at random, and not for its whole type."""
    labelled, usual = np.count_nonzero(near >= 0, axis=1), np.count_nonzero(pooled >= 0) / (len(pooled) + 1)
    odds = _NAMELESS * _LEAK**labelled * ((1 - _LEAK * usual) / (1 - usual)) ** (near.shape[1] - labelled)
    return np.asarray(1 / (1 + odds))


def _neighbour_codes(
    tally: Vote,
    in_y: Bools,
    codes: Ints,
    joint: tuple[Floats, Floats],
    is_cell: IsCell,
    rng: np.random.Generator,
) -> tuple[Ints, Ints]:
    """The codes of each query cell's neighbours in a pool drawn from `in_y`, and of the whole pool."""
    pools = draw_pools(joint, (tally.winners >= 0, in_y), (tally.winners, codes), is_cell, rng)
    space = signal(pools.x, pools.y)
    pooled = codes[pools.columns]
    near = pooled[neighbors(pools.y @ space, _NEIGHBOURS, queries=pools.x @ space, rng=rng)[0]]
    return near[pools.stand_ins(joint[0], space, rng)], pooled
