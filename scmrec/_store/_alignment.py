"""An alignment in the two objects: writing it, and reading it back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix

from scmrec._checks import suggest
from scmrec._store._edit import Edit, check_pair, commit, obs_frame, read_record
from scmrec._store._frozen import frozen_space, read_frozen, writable_sides
from scmrec._store._identity import identify, realign
from scmrec._store._keys import FROZEN, RECORDS, fingerprint, joint_key, label_key, storable
from scmrec._store._prepared import prepared_key, read_qualities
from scmrec._types import Bools, Floats, Ints

if TYPE_CHECKING:
    from scmrec.engine import Matching


@dataclass(frozen=True)
class Alignment:
    """What a transfer needs of an alignment, with rows and columns as the objects have them now."""

    coupling: csr_array
    #: The space in which the sides were matched; None once a side was aligned anew, or saved without it.
    joint: tuple[Floats, Floats] | None
    #: For each query cell, the factor on the confidence of its labels.
    agreement: Floats | None
    #: For each side, the barcodes that are not nearly empty; None if all.
    is_cell: tuple[Bools | None, Bools | None]
    #: What the engine noted of the coupling.
    notes: Mapping[str, Any]


def open_alignment(query: AnnData, reference: AnnData, key: str) -> list[Edit]:
    """Edits for the query's result and for each side's joint space, refused now if a key is taken."""
    if label_key(key, "").endswith(tuple(f"_{name}_" for name in RECORDS)) or key == FROZEN:
        raise ValueError(f"key_added={key!r} ends in a name that scmrec keeps for itself. Choose another.")
    result = Edit(query, "query", storable(key))
    for name in ("match", "novelty", "agreement"):
        result.claim("obs", label_key(key, name))
    result.claim("obsm", label_key(key, "coupling"))
    if frozen_space(reference) is not None:
        result.claim("obsm", label_key(key, "fitted"))
    # The joint space has a record of its own, so that serving as a reference costs an object
    # nothing of what it holds as a query.
    spaces = [Edit(adata, side, label_key(key, "joint")) for adata, side in writable_sides(query, reference)]
    for space in spaces:
        space.claim("obsm", joint_key(key))
    return [result, *spaces]


def put_alignment(
    edits: list[Edit],
    reference: AnnData,
    matching: "Matching",
    shown: tuple[Floats, Floats],
    novelty: Floats,
    params: Mapping[str, Any],
    key: str,
) -> None:
    """Fill the edits of `open_alignment`. `shown` is the joint space, or else that of a frozen reference."""
    result, *spaces = edits
    run = fingerprint(*shown, matching.coupling.data)
    for space, coordinates in zip(spaces, shown, strict=False):
        space.put("obsm", joint_key(key), coordinates)
        space.fields["run"] = run
    if (frozen := read_frozen(reference)) is not None:
        # Later votes ask the cells' neighbours, and in the frozen space those echo the coupling.
        result.put("obsm", label_key(key, "fitted"), matching.joint[0])
        result.fields["frozen"] = {
            "space": frozen["space"],
            "cells": fingerprint(shown[1]),
            "fitted": matching.joint[1],
        }
    result.put("obsm", label_key(key, "coupling"), csr_matrix(matching.coupling))
    result.put("obs", label_key(key, "match"), _names_of(matching.mapping, reference))
    result.put("obs", label_key(key, "novelty"), novelty)
    agreement = np.ones(len(novelty)) if matching.agreement is None else matching.agreement
    result.put("obs", label_key(key, "agreement"), np.where(matching.mapping >= 0, agreement, 0))
    result.fields.update(
        params=dict(params),
        distortion=matching.distortion,
        stability=matching.stability,
        notes=dict(matching.notes),
        doubts=list(matching.doubts),
        run=run,
        reference=identify(reference, shown[1], matching.mapping),
    )


def read_result(query: AnnData, key: str) -> Mapping[str, Any]:
    """The query's record of an alignment."""
    record = read_record(query, storable(key))
    if record is not None and label_key(key, "coupling") in query.obsm:
        return record
    others = [name for name in query.uns if f"{name}_coupling" in query.obsm and name != key]
    if label_key(key, "coupling") in query.obsm:
        cause = f"uns[{key!r}] is gone, as after anndata.concat. Use the object that was aligned."
    else:
        cause = suggest(key, others) if others else "Run scmrec.tl.mrec_align(query, reference) first."
    raise KeyError(f"The query has no alignment under key={key!r}. {cause}")


def read_alignment(query: AnnData, reference: AnnData, key: str) -> Alignment:
    """The stored alignment, checked against the reference's cells."""
    check_pair(query, reference)
    record = read_result(query, key)
    x, y = _joint_of(query, reference, key)
    stored = query.obsm[label_key(key, "coupling")]
    coupling = csr_array(stored.compute() if hasattr(stored, "compute") else stored)
    name = label_key(key, "agreement")
    joint = None if x is None or y is None else (x, y)
    kept, fitted = record.get("frozen"), query.obsm.get(label_key(key, "fitted"))
    if kept is not None and fitted is not None and y is not None and kept["cells"] == fingerprint(y):
        joint = np.asarray(fitted), np.asarray(kept["fitted"])
    return Alignment(
        realign(coupling, record["reference"], reference, y),
        joint,
        obs_frame(query)[name].to_numpy() if name in query.obs else None,
        read_is_cell(query, reference, key),
        record["notes"],
    )


def read_is_cell(query: AnnData, reference: AnnData, key: str) -> tuple[Bools | None, Bools | None]:
    """For each side, the barcodes that `mrec_prepare` took for cells; None if all."""
    first, second = read_qualities(query, reference, key)
    return None if first is None else first[:, 0] == 1, None if second is None else second[:, 0] == 1


def read_coupling(query: AnnData, reference: AnnData, key: str) -> csr_array:
    """The stored coupling, with a column for each cell of the reference as it is now."""
    return read_alignment(query, reference, key).coupling


def read_joint(query: AnnData, reference: AnnData, key: str) -> tuple[Floats, Floats]:
    """Both sides' joint space, which must still be that of the query's alignment."""
    x, y = _joint_of(query, reference, key)
    if x is None or y is None:
        raise ValueError(
            f"The {'query' if x is None else 'reference'} no longer holds this alignment's "
            f"obsm[{joint_key(key)!r}]: it was aligned with another partner since, or saved without it. "
            "Run scmrec.tl.mrec_align again, or give each pair its own key_added."
        )
    return x, y


def read_own_space(query: AnnData, key: str) -> Floats:
    """The query's prepared coordinates, or else its side of the joint space."""
    name = prepared_key(query, key)
    return np.asarray(query.obsm[name if name in query.obsm else joint_key(key)])


def write_outlier_scores(query: AnnData, reference: AnnData, scores: tuple[Floats, Floats], key: str) -> None:
    """Store each side's scores, apart from any alignment."""
    name = label_key(key, "outliers")
    edits = [Edit(adata, side, name) for adata, side in writable_sides(query, reference)]
    for edit, values in zip(edits, scores, strict=False):
        edit.put("obs", label_key(key, "outlier_score"), values)
    commit(*edits)


def forget_results(adata: AnnData, key: str) -> None:
    """Delete all that was written under `key`, which `anndata.concat` would leave without its record."""
    names = [storable(key), *(label_key(key, name) for name in RECORDS)]
    commit(*(Edit(adata, "query", name) for name in names if read_record(adata, name) is not None))


def _joint_of(query: AnnData, reference: AnnData, key: str) -> tuple[Floats | None, Floats | None]:
    """Each side's joint space, if it is still that of the query's alignment."""
    result, frozen = read_result(query, key), read_frozen(reference)
    x, y = (_written_by(side, key, result["run"]) for side in (query, reference))
    return x, frozen_space(reference) if frozen and frozen["space"] == result.get("frozen", {}).get(
        "space"
    ) else y


def _written_by(adata: AnnData, key: str, run: str) -> Floats | None:
    record = read_record(adata, label_key(key, "joint"))
    if record is None or record["run"] != run or joint_key(key) not in adata.obsm:
        return None
    return np.asarray(adata.obsm[joint_key(key)])


def _names_of(mapping: Ints, reference: AnnData) -> Any:
    used = np.flatnonzero(np.bincount(mapping + 1, minlength=reference.n_obs + 1)[1:])
    codes = np.full(reference.n_obs + 1, -1)
    codes[used], names = reference.obs_names[used].factorize()
    return pd.Categorical.from_codes(codes[mapping], names)
