"""The weighted vote of a coupling."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scmrec._rows import row_peaks, row_shares
from scmrec._types import Ints


@dataclass(frozen=True)
class Ballot:
    """How the reference cells voted on each query cell."""

    #: The code of the label with the most mass, the lowest among equals; -1 where no vote was cast.
    winners: Ints
    #: Query cells x labels: each label's share of the mass that voted.
    shares: sparse.csr_array


def vote(coupling: sparse.csr_array, codes: Ints, n_labels: int) -> Ballot:
    """Add up each query cell's mass by the reference's label `codes`. A code of -1 casts no vote."""
    voters = codes >= 0
    starts = np.concatenate([[0], np.cumsum(voters)]).astype(np.int32)
    membership = sparse.csr_array(
        (np.ones(starts[-1]), codes[voters].astype(np.int32), starts), shape=(len(codes), n_labels)
    )
    mass = sparse.csr_array(coupling) @ membership
    return Ballot(winners=row_peaks(mass)[0], shares=row_shares(mass))
