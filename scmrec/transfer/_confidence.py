"""The probability that a transferred label is right."""

import numpy as np
from scipy import sparse

from scmrec._types import Floats, Ints
from scmrec._rows import row_peaks
from scmrec.transfer._vote import Ballot


def confidence(
    ballot: Ballot, coupling: sparse.csr_array, codes: Ints, x: Floats, y: Floats, rng: np.random.Generator
) -> Floats:
    """The probability that each winner is right; 0 where there is none."""
    return row_peaks(ballot.shares)[1]
