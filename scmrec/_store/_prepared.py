"""The coordinates that `mrec_prepare` leaves for `mrec_align`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix, issparse

from scmrec._store._edit import Edit, commit, read_record
from scmrec._store._frozen import frozen_space, writable_sides
from scmrec._store._keys import DEFAULT_KEY, fingerprint, label_key
from scmrec._types import Floats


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


def check_prepared_keys(query: AnnData, reference: AnnData, key: str) -> None:
    """Refuse, before the work, objects that `write_prepared` could not write to."""
    for adata, side in writable_sides(query, reference):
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
    """Store both sides under one fingerprint. `mode` is what `mode="auto"` will stand for.

    The query also keeps the side of a frozen reference.
    """
    name = label_key(key, "prepared")
    stamp = fingerprint(*(side.coordinates for side in sides))
    edits = [Edit(adata, side, name) for adata, side in writable_sides(query, reference)]
    for edit, side in zip(edits, sides, strict=False):
        for part, value in _parts(side).items():
            edit.put("obsm", _part_key(name, part), value)
        edit.fields.update(notes, fingerprint=stamp, mode=mode, doubts=list(doubts))
    if (space := frozen_space(reference)) is not None:
        edits[0].fields["frozen"] = {"cells": fingerprint(space), **_parts(sides[1])}
    commit(*edits)


def prepared_key(query: AnnData, key: str) -> str:
    """Where the coordinates are: under `key`, or else under the default, which serves any alignment."""
    return label_key(key if label_key(key, "prepared") in query.obsm else DEFAULT_KEY, "prepared")


def read_prepared(
    query: AnnData, reference: AnnData, key: str
) -> tuple[Prepared, Prepared, Mapping[str, Any]]:
    """Both sides, and the query's record."""
    name = prepared_key(query, key)
    first, record = _read_side(query, "query", name)
    if frozen_space(reference) is None:
        second, other = _read_side(reference, "reference", name)
        if other["fingerprint"] == record["fingerprint"]:
            return first, second, record
        cause = "one of them has since been prepared with another partner"
        cure = "again, or give each pair its own key_added"
    elif (kept := _frozen_side(query, reference, name)) is not None:
        return first, kept, record
    else:
        cause, cure = "the query was prepared with another reference, or other cells of this one", "again"
    raise ValueError(
        "The query and the reference were not prepared together, so their coordinates do not compare: "
        f"{cause}. Run scmrec.pp.mrec_prepare(query, reference) {cure}."
    )


def read_qualities(query: AnnData, reference: AnnData, key: str) -> tuple[Floats | None, Floats | None]:
    """Each side's `Prepared.quality`, as far as it is still stored."""
    name = prepared_key(query, key)
    kept = _frozen_side(query, reference, name)
    second = _read_part(reference, name, "quality") if kept is None else kept.quality
    return _read_part(query, name, "quality"), second


def _read_side(adata: AnnData, side: str, name: str) -> tuple[Prepared, Mapping[str, Any]]:
    record = read_record(adata, name)
    if record is None or not {name, *record["written"]["obsm"]} <= set(adata.obsm):
        raise ValueError(
            f"The {side} has no prepared coordinates. Run scmrec.pp.mrec_prepare(query, reference) "
            "first, with the same key_added if you gave one, or name your own with use_rep=."
        )
    return Prepared(*(_read_part(adata, name, part.name) for part in fields(Prepared))), record


def _frozen_side(query: AnnData, reference: AnnData, name: str) -> Prepared | None:
    """The frozen reference's side, if the query keeps it for just these cells."""
    kept, space = (read_record(query, name) or {}).get("frozen"), frozen_space(reference)
    if kept is None or space is None or kept["cells"] != fingerprint(space):
        return None
    return Prepared(*(_in_memory(kept.get(part.name)) for part in fields(Prepared)))


def _read_part(adata: AnnData, name: str, part: str) -> Any:
    record, key = read_record(adata, name), _part_key(name, part)
    is_own = record is not None and key in record["written"]["obsm"]
    return _in_memory(adata.obsm.get(key)) if is_own else None


def _in_memory(stored: Any) -> Any:
    stored = stored.compute() if hasattr(stored, "compute") else stored
    return None if stored is None else csr_array(stored) if issparse(stored) else np.asarray(stored)


def _parts(side: Prepared) -> dict[str, Any]:
    """The fields that a side has, as they are stored."""
    given = {part: value for part, value in vars(side).items() if value is not None}
    return {part: csr_matrix(value) if issparse(value) else value for part, value in given.items()}


def _part_key(name: str, part: str) -> str:
    return {"coordinates": name, "linked": name.removesuffix("prepared") + part}.get(part, f"{name}_{part}")
