"""Which reference cell each column of a stored coupling stands for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from scmrec._store._probe import require_same_values, take_probe
from scmrec._types import Floats, Ints

_CURE = "Use the reference as it was, or run scmrec.tl.mrec_align again."


def identify(reference: AnnData, joint: Floats, mapping: Ints) -> dict[str, Any]:
    """A hash of each cell's name, a mark from its place in the joint space, and a probe of the values."""
    return {"names": _hash_names(reference), "marks": _marks(joint), **take_probe(reference, mapping)}


def realign(
    coupling: csr_array, stored: Mapping[str, Any], reference: AnnData, joint: Floats | None
) -> csr_array:
    """The coupling with a column for each cell of `reference` as it is now, or a refusal.

    While the reference holds this alignment's `joint` space, the marks also tell apart cells whose
    names repeat or were reset.
    """
    then, now = np.asarray(stored["names"]), _hash_names(reference)
    if coupling.shape[1] != len(then):
        raise ValueError(
            f"The stored coupling has {coupling.shape[1]} columns, but was made for {len(then)} reference "
            "cells; anndata.concat cuts it like that. Run scmrec.tl.mrec_align again."
        )
    if joint is not None:
        then, now = then ^ np.asarray(stored["marks"]), now ^ _marks(joint)
    if np.array_equal(then, now):
        if joint is None:
            require_same_values(stored, reference, np.arange(len(now)), _CURE)
        return coupling
    if joint is None and reference.obs_names.equals(pd.RangeIndex(len(now)).astype(str)):
        raise ValueError(
            "The reference's cells are not those that were aligned, and their names (0, 1, ...) are mere "
            f"positions, so the coupling cannot follow. {_CURE}"
        )

    present = pd.Index(now)
    repeated = present.duplicated(keep=False)
    places = np.append(np.flatnonzero(~repeated), -1)[present[~repeated].get_indexer(then)]
    ambiguous = pd.Index(then).duplicated(keep=False) | np.isin(then, now[repeated])
    used = np.bincount(coupling.indices, minlength=len(then)) > 0
    if (used & ambiguous).any():
        raise ValueError(
            "The reference was subset or reordered after aligning, and its cell names repeat, so the "
            f"coupling cannot follow. {_CURE}"
        )
    if n_lost := np.count_nonzero(used & (places < 0)):
        raise ValueError(
            f"{n_lost:,} of the {used.sum():,} reference cells that the query was matched to are not in this "
            f"reference: it is another one, or was subset or renamed after aligning. {_CURE}"
        )
    if joint is None:
        require_same_values(stored, reference, places, _CURE)
    moved = (coupling.data, places[coupling.indices], coupling.indptr)
    return csr_array(moved, shape=(coupling.shape[0], len(now))).sorted_indices()


def _hash_names(reference: AnnData) -> Ints:
    return np.asarray(pd.util.hash_array(np.asarray(reference.obs_names, object), categorize=False))


def _marks(joint: Floats) -> Ints:
    # Integer sums, which come out the same on every machine.
    return np.asarray(
        np.ascontiguousarray(joint[:, :4], np.float32).view(np.uint32).sum(axis=1, dtype=np.uint32)
    )
