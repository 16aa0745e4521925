"""How unlike anything in the reference a query cell is."""

import numpy as np
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._types import Floats
from scmrec._rows import row_peaks


def novelty(coupling: sparse.csr_array, x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """Higher where the reference has nothing like the cell; NaN for a cell without a match."""
    best = row_peaks(coupling)[0]
    gaps = map_rows(lambda rows: np.linalg.norm(x[rows] - y[best[rows]], axis=1), len(x), x.shape[1])
    return np.where(best >= 0, gaps, np.nan)
