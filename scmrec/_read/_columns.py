"""Reading the user's `obs` columns as labels, anchors or numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import require_key, suggest
from scmrec._types import Ints

# Integers are cluster numbers, and not amounts, if there are at most this many and each recurs.
_MOST_CLUSTERS = 100
_CELLS_A_CLUSTER = 5


def names_in(option: str | Sequence[str] | None) -> list[str]:
    """The distinct names in an option that takes one or several."""
    if option is None:
        return []
    return list(dict.fromkeys(option)) if pd.api.types.is_list_like(option) else [option]  # type: ignore[list-item]


def read_column(adata: AnnData, side: str, name: str, cure: str = "") -> Any:
    """One column of `obs`."""
    require_key(name, list(adata.obs.columns), f"{side}.obs", cure)
    return store.obs_frame(adata)[name]


def is_amount(column: Any) -> bool:
    """Whether the column's values are averaged, and not voted on."""
    if pd.api.types.is_integer_dtype(column.dtype):
        return bool(column.nunique() > min(_MOST_CLUSTERS, max(len(column) / _CELLS_A_CLUSTER, 10)))
    return bool(pd.api.types.is_float_dtype(column.dtype))


def as_labels(column: Any, side: str) -> Any:
    """The column as a Categorical that can be saved, with at least one label."""
    if pd.api.types.is_float_dtype(column.dtype):
        if (column.dropna() % 1 != 0).any():
            raise ValueError(
                f"{side}.obs[{column.name!r}] holds fractions, not labels. Carry numbers across with "
                'scmrec.tl.mrec_transfer(..., obs=), or make them labels with .astype("category").'
            )
        column = column.astype("Int64")
    labels = pd.Categorical(column)
    if labels.isna().all():
        raise ValueError(f"{side}.obs[{column.name!r}] is missing for every cell. Name a column of labels.")
    categories = pd.Index(labels.categories.to_list())
    if categories.inferred_type in ("string", "integer", "boolean", "floating"):
        return pd.Categorical.from_codes(labels.codes, categories, labels.ordered)
    codes, texts = pd.Index([str(category) for category in categories]).factorize()
    return pd.Categorical.from_codes(np.append(codes, -1)[labels.codes], texts, labels.ordered)


def as_groups(column: Any, side: str, missing: str) -> Any:
    """The column's labels that have cells, and last a group called `missing` for the cells without one."""
    labels = pd.Categorical(column) if column.isna().all() else as_labels(column, side)
    labels = labels.remove_unused_categories()
    if not labels.isna().any():
        return labels
    return (labels if missing in labels.categories else labels.add_categories([missing])).fillna(missing)


def anchor_codes(column: Any, labels: Any) -> Ints:
    """The anchors' labels as codes of the reference's `labels`; -1 for the other cells."""
    anchors = as_labels(column, "query").remove_unused_categories()
    known = {str(labels.categories[code]): code for code in np.unique(labels.codes[labels.codes >= 0])}
    for name in map(str, anchors.categories):
        if name not in known:
            raise ValueError(
                f"query.obs[{column.name!r}] anchors cells to {name!r}, which no reference cell is. Cells "
                f"that are no anchors must be missing (None or NaN). {suggest(name, known)}"
            )
    return np.asarray(np.array([*(known[str(name)] for name in anchors.categories), -1])[anchors.codes])


def read_batches(adata: AnnData, side: str, batch_key: str) -> Any:
    """A column of batches as a Categorical, which every cell must have."""
    column = read_column(adata, side, batch_key)
    if n_missing := int(column.isna().sum()):
        raise ValueError(
            f"{side}.obs[{batch_key!r}] names no batch for {n_missing:,} cells. Remove those cells, or give "
            "them a batch."
        )
    require_batches(column, side)
    return column.astype("category").array


def require_batches(column: Any, side: str) -> None:
    """Refuse a column in which most cells have a value of their own."""
    if 2 * column.nunique() > max(len(column), 2):
        raise ValueError(
            f"{side}.obs[{column.name!r}] has {column.nunique():,} values for {len(column):,} cells, so "
            "it does not name batches. Give batch_key= the column of samples, donors or runs."
        )
