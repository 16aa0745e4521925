"""Operations on the rows of a table of cells."""

import numpy as np

from scmrec._blocks import map_rows
from scmrec._linalg import squared_norms
from scmrec._types import Floats, Ints


def unit_rows(values: Floats, *, centred: bool = False) -> Floats:
    """Rows of length 1, in float32; with `centred`, after each has lost its mean. Zero rows stay zero."""

    def scale(rows: slice) -> Floats:
        block = values[rows]
        if centred:
            # From the first entry, so that a constant row becomes exactly zero.
            block = block - block[:, :1]
            block = block - block.mean(axis=1, keepdims=True)
        lengths = np.sqrt(squared_norms(block))[:, None]
        return np.asarray(block / np.where(lengths > 0, lengths, 1), np.float32)

    return map_rows(scale, *values.shape)


def distinct_rows(values: Floats) -> tuple[Ints, Ints]:
    """The first row of each set of identical rows, in order, and the set that each row belongs to."""
    keys = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}")[:, 0]
    _, first, sets = np.unique(keys, return_index=True, return_inverse=True)
    return np.unique(first[sets], return_inverse=True)
