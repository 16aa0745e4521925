"""The weighted vote of a coupling."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scmrec._blocks import kernel
from scmrec._rows import row_peaks, row_shares
from scmrec._types import Bools, Floats, Ints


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
    # A spare last label takes the entries that cast no vote. So narrow a table stays in the cache.
    labels = np.where(codes >= 0, codes, np.int64(n_labels)).astype(np.min_scalar_type(n_labels))
    # Pages of these arrays that are never written take no memory.
    starts, given, masses = (
        np.zeros_like(coupling.indptr),
        np.empty_like(coupling.indices),
        np.empty(coupling.nnz),
    )
    entries = coupling.indptr, coupling.indices, coupling.data.astype(np.float64, copy=False)
    _add_by_label(*entries, labels, np.zeros(n_labels + 1), starts, given, masses)
    mass = sparse.csr_array(
        (masses[: starts[-1]], given[: starts[-1]], starts), shape=(coupling.shape[0], n_labels)
    )
    return Vote(
        winners=row_peaks(mass)[0],
        shares=row_shares(mass),
        present=np.bincount(labels, minlength=n_labels + 1)[:-1] > 0,
    )


@kernel
def _add_by_label(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    labels: Ints,
    sums: Floats,
    starts: Ints,
    given: Ints,
    masses: Floats,
) -> None:
    n_labels, end = len(sums) - 1, 0
    for i in range(len(indptr) - 1):
        columns, own = indices[indptr[i] : indptr[i + 1]], data[indptr[i] : indptr[i + 1]]
        for k in range(len(own)):
            label = labels[np.uint32(columns[k])]
            if own[k] > 0 and sums[label] == 0 and label < n_labels:
                given[end] = label
                end += 1
            sums[label] += own[k]
        for k in range(starts[i], end):
            masses[k], sums[given[k]] = sums[given[k]], 0
        starts[i + 1] = end
