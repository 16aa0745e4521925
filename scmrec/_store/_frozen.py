"""A frozen reference: an object that calls read as a reference, and never write to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec._store._edit import Edit, commit, quietly, read_record
from scmrec._store._keys import DEFAULT_KEY, FROZEN, fingerprint, joint_key, label_key
from scmrec._types import Floats

_SPACE = joint_key(DEFAULT_KEY)
#: The column that says how many of the whole reference's cells each kept one stands for.
WEIGHT = label_key(DEFAULT_KEY, "weight")


def new_frozen(
    values: Any, obs: pd.DataFrame, var: pd.DataFrame, space: Floats, weights: Floats, **fields: Any
) -> AnnData:
    """The object, with `fields` in its record."""
    with quietly():
        frozen = AnnData(values, obs, var)
    edit = Edit(frozen, "reference", FROZEN)
    edit.put("obsm", _SPACE, space)
    edit.put("obs", WEIGHT, weights)
    edit.fields.update(fields, space=fingerprint(space))
    commit(edit)
    return frozen


def read_frozen(reference: AnnData) -> Mapping[str, Any] | None:
    """The record of a frozen reference; None for any other."""
    record = read_record(reference, FROZEN)
    if record is not None and "space" not in record:
        raise ValueError(
            "The reference was concatenated from frozen references, whose spaces differ. Delete its "
            f"uns[{FROZEN!r}] and obsm[{_SPACE!r}], and freeze it with scmrec.pp.mrec_reference."
        )
    return record


def read_weights(reference: AnnData) -> Floats:
    """The cells that each one stands for: itself alone, unless the reference is frozen."""
    if read_frozen(reference) is None or WEIGHT not in reference.obs:
        return np.ones(reference.n_obs)
    return np.asarray(reference.obs[WEIGHT], np.float64)


def writable_sides(query: AnnData, reference: AnnData) -> list[tuple[AnnData, str]]:
    """The objects that a call on this pair writes to, each with its name."""
    return [(query, "query"), *([(reference, "reference")] if read_frozen(reference) is None else [])]


def frozen_space(reference: AnnData) -> Floats | None:
    """The coordinates of a frozen reference; None for any other."""
    if read_frozen(reference) is None:
        return None
    if _SPACE not in reference.obsm:
        raise ValueError(
            f"The reference is frozen, but its obsm[{_SPACE!r}] is gone. Read it from its file again, or "
            f"delete uns[{FROZEN!r}] to use it as an ordinary reference."
        )
    return np.asarray(reference.obsm[_SPACE])


def own_space(reference: AnnData, batch_key: str | None) -> str | None:
    """The entry that holds a space worth freezing: not a pair's, nor one that ignores `batch_key`."""
    if _SPACE not in reference.obsm:
        return None
    record = read_record(reference, label_key(DEFAULT_KEY, "joint")) or read_frozen(reference)
    if record is not None and "params" not in record:
        return None
    return _SPACE if batch_key in (None, record and record["params"].get("batch_key")) else None
