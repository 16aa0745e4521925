"""The coordinates that `mrec_prepare` leaves for `mrec_align`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix, issparse

from scmrec._store._edit import Edit, commit, read_record
from scmrec._store._keys import DEFAULT_KEY, label_key
from scmrec._types import Floats

_DIGEST_ROWS = 1024


@dataclass(frozen=True)
class Prepared:
    """One side's coordinates. An empty cell is a row of NaN."""

    coordinates: Floats
    #: Coordinates from linked features, comparable across two modalities.
    linked: Floats | None = None
    #: Between two RNA sides: sparse counts of the highly variable genes, in the rows of a sample.
    counts: Any = None
    #: One column: how surely each barcode is a cell. None where all are.
    quality: Floats | None = None


# The fields of `Prepared` that are stored only where they are needed.
_EXTRAS = ("linked", "counts", "quality")


def fingerprint(*matrices: Floats) -> str:
    """A short text that tells these results from any others."""
    digest = blake2b(digest_size=8)
    for matrix in matrices:
        digest.update(repr(matrix.shape).encode() + matrix[:: 1 + len(matrix) // _DIGEST_ROWS].tobytes())
    return digest.hexdigest()


def check_prepared_keys(query: AnnData, reference: AnnData, key: str) -> None:
    """Refuse, before the work, objects that `write_prepared` could not write to."""
    for side, adata in (("query", query), ("reference", reference)):
        Edit(adata, side, label_key(key, "prepared")).claim("obsm", label_key(key, "prepared"))


def write_prepared(
    query: AnnData,
    reference: AnnData,
    sides: tuple[Prepared, Prepared],
    *,
    mode: str,
    notes: Mapping[str, Any],
    doubts: Sequence[str],
    key: str,
) -> None:
    """Store both sides under one fingerprint. `mode` is what `mode="auto"` will stand for."""
    name = label_key(key, "prepared")
    stamp = fingerprint(*(side.coordinates for side in sides))
    edits = Edit(query, "query", name), Edit(reference, "reference", name)
    for edit, side in zip(edits, sides, strict=True):
        edit.put("obsm", name, side.coordinates)
        for extra in _EXTRAS:
            if (value := getattr(side, extra)) is not None:
                edit.put("obsm", _extra_key(name, extra), csr_matrix(value) if issparse(value) else value)
        edit.fields.update(notes, fingerprint=stamp, mode=mode, doubts=list(doubts))
    commit(*edits)


def prepared_key(query: AnnData, key: str) -> str:
    """Where the coordinates are: under `key`, or else under the default, which serves any alignment."""
    return label_key(key if label_key(key, "prepared") in query.obsm else DEFAULT_KEY, "prepared")


def read_prepared(
    query: AnnData, reference: AnnData, key: str
) -> tuple[Prepared, Prepared, Mapping[str, Any]]:
    """Both sides, and the query's record."""
    name = prepared_key(query, key)
    sides, records = [], []
    for side, adata in (("query", query), ("reference", reference)):
        record = read_record(adata, name)
        if record is None or not {name, *record["written"]["obsm"]} <= set(adata.obsm):
            raise ValueError(
                f"The {side} has no prepared coordinates. Run scmrec.pp.mrec_prepare(query, reference) "
                "first, with the same key_added if you gave one, or name your own with use_rep=."
            )
        sides.append(Prepared(np.asarray(adata.obsm[name]), *(read_extra(adata, name, e) for e in _EXTRAS)))
        records.append(record)
    if records[0]["fingerprint"] != records[1]["fingerprint"]:
        raise ValueError(
            "The query and the reference were not prepared together, so their coordinates do not compare: "
            "one of them has since been prepared with another partner. Run "
            "scmrec.pp.mrec_prepare(query, reference) again, or give each pair its own key_added."
        )
    return sides[0], sides[1], records[0]


def read_extra(adata: AnnData, name: str, extra: str) -> Any:
    """What was stored beside the coordinates `name`, in memory; None if nothing was."""
    record, key = read_record(adata, name), _extra_key(name, extra)
    if record is None or key not in record["written"]["obsm"] or key not in adata.obsm:
        return None
    stored = adata.obsm[key].compute() if hasattr(adata.obsm[key], "compute") else adata.obsm[key]
    return csr_array(stored) if issparse(stored) else np.asarray(stored)


def _extra_key(name: str, extra: str) -> str:
    return name.removesuffix("prepared") + extra if extra == "linked" else f"{name}_{extra}"
