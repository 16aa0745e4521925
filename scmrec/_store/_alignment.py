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
from scmrec._store._identity import identify, realign
from scmrec._store._keys import RECORDS, joint_key, label_key, storable
from scmrec._store._prepared import fingerprint, prepared_key, read_extra
from scmrec._types import Bools, Floats, Ints

if TYPE_CHECKING:
    from scmrec.engine import Matching


@dataclass(frozen=True)
class Alignment:
    """What a transfer needs of an alignment, with rows and columns as the objects have them now."""

    coupling: csr_array
    #: Both sides' joint space; None once a side has been aligned anew, or was saved without it.
    joint: tuple[Floats, Floats] | None
    #: For each query cell, the factor on the confidence of its labels.
    agreement: Floats | None
    #: For each side, the barcodes that are not nearly empty; None if all.
    is_cell: tuple[Bools | None, Bools | None]
    balance: float


def open_alignment(query: AnnData, reference: AnnData, key: str) -> tuple[Edit, Edit, Edit]:
    """Edits for the query's result and for each side's joint space, refused now if a key is taken."""
    if label_key(key, "").endswith(tuple(f"_{name}_" for name in RECORDS)):
        raise ValueError(f"key_added={key!r} ends in a name that scmrec keeps for itself. Choose another.")
    result = Edit(query, "query", storable(key))
    for name in ("match", "novelty", "agreement"):
        result.claim("obs", label_key(key, name))
    result.claim("obsm", label_key(key, "coupling"))
    # The joint space has a record of its own, so that serving as a reference costs an object
    # nothing of what it holds as a query.
    spaces = (
        Edit(query, "query", label_key(key, "joint")),
        Edit(reference, "reference", label_key(key, "joint")),
    )
    for space in spaces:
        space.claim("obsm", joint_key(key))
    return result, *spaces


def put_alignment(
    edits: tuple[Edit, Edit, Edit], matching: "Matching", novelty: Floats, params: Mapping[str, Any], key: str
) -> None:
    """Fill the edits of `open_alignment`."""
    result, *spaces = edits
    reference = spaces[1].adata
    run = fingerprint(*matching.joint, matching.coupling.data)
    for space, coordinates in zip(spaces, matching.joint, strict=True):
        space.put("obsm", joint_key(key), coordinates)
        space.fields["run"] = run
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
        reference=identify(reference, matching.joint[1], matching.mapping),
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
    x, y = (_joint_of(side, key, record["run"]) for side in (query, reference))
    stored = query.obsm[label_key(key, "coupling")]
    coupling = csr_array(stored.compute() if hasattr(stored, "compute") else stored)
    name = label_key(key, "agreement")
    return Alignment(
        realign(coupling, record["reference"], reference, y),
        None if x is None or y is None else (x, y),
        obs_frame(query)[name].to_numpy() if name in query.obs else None,
        read_is_cell(query, reference, key),
        float(record["notes"].get("balance", 0)),
    )


def read_is_cell(query: AnnData, reference: AnnData, key: str) -> tuple[Bools | None, Bools | None]:
    """For each side, the barcodes that `mrec_prepare` took for cells; None if all."""
    first, second = (read_extra(side, prepared_key(query, key), "quality") for side in (query, reference))
    return None if first is None else first[:, 0] == 1, None if second is None else second[:, 0] == 1


def read_coupling(query: AnnData, reference: AnnData, key: str) -> csr_array:
    """The stored coupling, with a column for each cell of the reference as it is now."""
    return read_alignment(query, reference, key).coupling


def read_joint(query: AnnData, reference: AnnData, key: str) -> tuple[Floats, Floats]:
    """Both sides' joint space, which must still be that of the query's alignment."""
    run = read_result(query, key)["run"]
    x, y = (_joint_of(side, key, run) for side in (query, reference))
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
    edits = Edit(query, "query", name), Edit(reference, "reference", name)
    for edit, values in zip(edits, scores, strict=True):
        edit.put("obs", label_key(key, "outlier_score"), values)
    commit(*edits)


def _joint_of(adata: AnnData, key: str, run: str) -> Floats | None:
    record = read_record(adata, label_key(key, "joint"))
    if record is None or record["run"] != run or joint_key(key) not in adata.obsm:
        return None
    return np.asarray(adata.obsm[joint_key(key)])


def _names_of(mapping: Ints, reference: AnnData) -> Any:
    used = np.flatnonzero(np.bincount(mapping + 1, minlength=reference.n_obs + 1)[1:])
    codes = np.full(reference.n_obs + 1, -1)
    codes[used], names = reference.obs_names[used].factorize()
    return pd.Categorical.from_codes(codes[mapping], names)
