"""Distances between two sets of cells that lie in one space."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scmrec._blocks import row_blocks
from scmrec._checks import require_memory, require_range
from scmrec._linalg import squared_norms
from scmrec._types import Floats
from scmrec.metrics._exact import power_mean
from scmrec.metrics._pairs import as_coupling, as_masses, in_one_space

# The network simplex holds about this many bytes for each pair of cells, with the costs and the plan.
_BYTES_A_PAIR = 48


def hausdorff(x: ArrayLike, y: ArrayLike) -> float:
    """The farthest that any cell lies from its nearest cell of the other side.

    Parameters
    ----------
    x, y
        Coordinates in one space.

    Returns
    -------
    The exact Euclidean Hausdorff distance.
    """
    from scipy.spatial.distance import directed_hausdorff

    first, second = in_one_space(x, y)
    return float(max(directed_hausdorff(first, second)[0], directed_hausdorff(second, first)[0]))


def transport_distance(coupling: Any, x: ArrayLike, y: ArrayLike, *, p: float = 2) -> float:
    """How far a coupling moves its mass: `(sum P_ij |x_i - y_j|^p)^(1/p)`.

    For `p=2` this is the distortion of the Wasserstein mode. If the coupling keeps both marginals, it is
    an upper bound on `wasserstein` that takes time linear in the number of cells.

    Parameters
    ----------
    coupling
        A dense or sparse matrix, query by reference, or each query cell's partner (-1 for none).
    x, y
        Coordinates in one space.
    p
        The order, at least 1.

    Returns
    -------
    A distance, in the units of `x` and `y`.
    """
    require_range("p", p, 1)
    first, second = in_one_space(x, y)
    pairs = as_coupling(coupling, len(first), len(second)).tocoo()
    blocks = row_blocks(pairs.nnz, first.shape[1])
    squared = np.concatenate([squared_norms(first[pairs.row[b]] - second[pairs.col[b]]) for b in blocks])
    return power_mean(np.sqrt(squared), pairs.data, p)


def wasserstein(
    x: ArrayLike, y: ArrayLike, *, p: float = 2, weights: tuple[Floats | None, Floats | None] = (None, None)
) -> float:
    """The exact Wasserstein distance: the least `transport_distance` of any coupling.

    It needs every distance across the sides, so it suits some thousands of cells.

    Parameters
    ----------
    x, y
        Coordinates in one space.
    p
        The order, at least 1.
    weights
        The masses of each side's cells; equal by default.

    Returns
    -------
    A distance, in the units of `x` and `y`.
    """
    require_range("p", p, 1)
    first, second = in_one_space(x, y)
    require_memory(
        _BYTES_A_PAIR * len(first) * len(second),
        f"The exact distance between {len(first):,} and {len(second):,} cells",
        "Bound it with transport_distance, on the coupling of scmrec.match(..., balance=1).",
    )
    import ot
    from scipy.spatial.distance import cdist

    lengths = cdist(first, second)
    a, b = as_masses(weights[0], len(first)), as_masses(weights[1], len(second))
    plan = ot.emd(a, b, (lengths / (lengths.max() or 1)) ** p, numItermax=2**31 - 1)
    return transport_distance(plan, first, second, p=p)
