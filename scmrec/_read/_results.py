"""A query's transferred labels and its samples, also once `anndata.concat` has dropped their record."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._read._columns import as_groups, read_column


def read_transferred(query: AnnData, column: str | None, key: str) -> tuple[str, Any]:
    """The reference's column, by default the first that was transferred, and the query's labels from it."""
    store.check_cells(query, "The query")
    known = store.transferred_columns(query, key)
    if column is None:
        column = next(iter(known), None)
    elif column not in known:
        column = next((name for name in known if store.label_key(key, name) == column), column)
    if column is None:
        store.read_result(query, key)
        raise ValueError(
            "The alignment was made without labels. Transfer a column, and name it with labels=."
        )
    cure = f"Transfer it with scmrec.tl.mrec_transfer(query, reference, obs={column!r})."
    return column, read_column(query, "query", store.label_key(key, column), cure).astype("category").array


def read_samples(query: AnnData, column: str | None, key: str) -> tuple[Any, str | None]:
    """Each cell's sample, and the column that says so: by default, that which the alignment was given."""
    if column is None:
        column = store.sample_column(query, key)
    if column is None:
        return pd.Categorical.from_codes(np.zeros(query.n_obs, np.int8), ["all cells"]), None
    return as_groups(read_column(query, "query", column), "query", "(no sample)"), column
