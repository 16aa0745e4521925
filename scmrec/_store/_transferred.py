"""What has been carried across a coupling, stored in the query."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from scmrec._store._edit import Edit, Slot, read_record
from scmrec._store._keys import RESERVED, confidence_key, label_key, probabilities_key, storable
from scmrec._types import Floats


def open_transfer(query: AnnData, key: str) -> Edit:
    """An edit that adds to the query's alignment."""
    return Edit(query, "query", storable(key), fresh=False)


def claim_transfer(edit: Edit, slot: Slot, name: str, key: str) -> tuple[str, str]:
    """Reserve the key of one of the reference's columns or entries, in place of its last transfer."""
    if storable(name) in RESERVED[slot]:
        raise ValueError(
            f"reference.{slot}[{name!r}] would be stored as {label_key(key, name)!r}, which scmrec keeps for "
            "itself. Rename it in the reference."
        )
    source = f"{slot}[{name}]"
    edit.forget(source)
    edit.claim(slot, label_key(key, name), source)
    return label_key(key, name), source


def put_values(edit: Edit, slot: Slot, name: str, values: Any, key: str) -> None:
    """Store a numeric column or an `obsm` entry."""
    stored, source = claim_transfer(edit, slot, name, key)
    edit.put(slot, stored, values, source)


def put_labels(
    edit: Edit, column: str, labels: Any, confidence: Floats, shares: Floats | None, colors: Any, key: str
) -> None:
    """Store a categorical column with its confidence and, if given, its shares and colours."""
    stored, source = claim_transfer(edit, "obs", column, key)
    edit.put("obs", stored, labels, source)
    edit.put("obs", confidence_key(key, column), confidence, source)
    if shares is not None:
        edit.put("obsm", probabilities_key(key, column), table(edit.adata, shares, labels.categories), source)
    # Scanpy's plots add colours of their own for the column, which then count as part of it.
    edit.adopt("uns", f"{stored}_colors", source)
    if isinstance(colors, Mapping):
        colors = [colors[name] for name in labels.categories if name in colors]
    if colors is not None and len(colors) >= len(labels.categories):
        edit.put("uns", f"{stored}_colors", list(colors[: len(labels.categories)]), source)


def transferred_columns(query: AnnData, key: str) -> list[str]:
    """The reference's columns that the query has labels from, those of the alignment first."""
    record, titles = read_record(query, storable(key)) or {}, list(map(str, query.obs.columns))
    aligned = map(str, record.get("params", {}).get("labels", ()))
    names = dict.fromkeys([*aligned, *(title.removeprefix(label_key(key, "")) for title in titles)])
    return [name for name in names if {label_key(key, name), confidence_key(key, name)} <= set(titles)]


def put_imputed(edit: Edit, values: Floats, names: Sequence[str], key: str) -> None:
    """Store the values of the reference's features."""
    edit.put("obsm", label_key(key, "imputed"), table(edit.adata, values, names))


def table(adata: AnnData, values: Floats, columns: Sequence[object]) -> Any:
    """A DataFrame for `obsm`, with column names that can be saved."""
    names = make_index_unique(pd.Index([storable(name) for name in columns], dtype=object))
    return pd.DataFrame(values, index=adata.obs_names, columns=names, copy=False)
