"""The result of a match."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from scmrec._types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Matching:
    """A coupling of the rows of `x` with the rows of `y`, and how far to trust it."""

    #: CSR, query by reference, non-negative, of mass 1. Its row sums are the query's weights.
    coupling: csr_array
    #: The row of `y` that each row of `x` sends most mass to; -1 for a cell of weight 0.
    mapping: Ints = field(repr=False)
    #: The root of the Gromov-Wasserstein cost, on distances scaled to mean 1; in Wasserstein mode, the
    #: root of the mean squared distance between matched cells. On large inputs it is a sampled estimate.
    distortion: float
    #: Both sides in the one space where they were matched.
    joint: tuple[Floats, Floats] = field(repr=False)
    #: From 0 to 1, how far other good solutions agree with this one.
    stability: float = 1.0
    #: The same for each query cell. Between batches with `counts`, how far its genes bear the match out.
    agreement: Floats | None = field(default=None, repr=False)
    #: What was chosen and measured on the way.
    notes: Mapping[str, str | float] = field(default_factory=dict)
    #: Reasons to doubt the result: the text of each warning.
    doubts: tuple[str, ...] = ()


def with_unused_cells(matching: Matching, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matching:
    """The matching of these rows and columns, as one of all cells."""
    coupling = matching.coupling
    if coupling.shape == shape:
        return matching

    def widen(values: Floats, places: Ints, size: int) -> Floats:
        wide = np.zeros((size, *values.shape[1:]), values.dtype)
        wide[places] = values
        return wide

    index = coupling.indices.dtype
    indptr = widen(np.diff(coupling.indptr), rows + 1, shape[0] + 1).cumsum(dtype=index)
    mapping = np.full(shape[0], -1)
    mapping[rows] = columns[matching.mapping]
    return replace(
        matching,
        coupling=csr_array((coupling.data, columns.astype(index)[coupling.indices], indptr), shape=shape),
        mapping=mapping,
        joint=(widen(matching.joint[0], rows, shape[0]), widen(matching.joint[1], columns, shape[1])),
        agreement=None if matching.agreement is None else widen(matching.agreement, rows, shape[0]),
    )
