"""The weighted vote of a coupling."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scmrec._rows import row_peaks, row_shares
from scmrec._types import Bools, Ints


@dataclass(frozen=True)
class Vote:
    """How the reference cells voted on each query cell."""

    #: The code of the label with the most mass, the lowest among equals; -1 where no vote was cast.
    winners: Ints
    #: Query cells x labels: each label's share of the mass that voted.
    shares: sparse.csr_array
    #: The labels that any reference cell has.
    present: Bools


def vote(coupling: sparse.csr_array, codes: Ints, n_labels: int) -> Vote:
    """Add up each query cell's mass by the reference's label `codes`. A code of -1 casts no vote."""
    # Each entry moves to its label's column, or to a spare last one. The product then adds up each row's
    # entries and drops the spare, with tables small enough to stay in the cache.
    columns = np.where(codes >= 0, codes, np.int64(n_labels)).astype(np.min_scalar_type(n_labels))
    entries = coupling.data, columns.take(coupling.indices).astype(coupling.indices.dtype), coupling.indptr
    relabelled = sparse.csr_array(entries, shape=(coupling.shape[0], n_labels + 1))
    mass = relabelled @ sparse.eye_array(n_labels + 1, n_labels, format="csr")
    return Vote(
        winners=row_peaks(mass)[0],
        shares=row_shares(mass),
        present=np.bincount(columns, minlength=n_labels + 1)[:-1] > 0,
    )
