"""From an object of cells to an object of samples."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._read import as_labels, read_column
from scmrec._types import Bools, Ints


def read_groups(adata: AnnData, key: str) -> Any:
    """A column of `obs` as a Categorical, which every cell must have."""
    groups = as_labels(read_column(adata, "adata", key), "adata")
    if n_missing := int(groups.isna().sum()):
        raise ValueError(f"adata.obs[{key!r}] is missing for {n_missing:,} cells. Fill it in, or drop them.")
    return groups


def sample_table(adata: AnnData, groups: Any, usable: Bools) -> tuple[Ints, pd.DataFrame]:
    """The sample of each usable cell, and a row for each sample with the `obs` values its cells share."""
    groups = groups[usable].remove_unused_categories()
    codes, obs = groups.codes.astype(np.intp), store.obs_frame(adata)[usable]
    first = np.unique(codes, return_index=True)[1]

    def is_shared(column: Any) -> bool:
        values = pd.factorize(column)[0]
        return bool(np.array_equal(values, values[first][codes]))

    table = obs.iloc[first, [is_shared(column) for _, column in obs.items()]]
    table = table.set_axis(pd.Index([str(name) for name in groups.categories]))
    return codes, table if "n_cells" in table else table.assign(n_cells=np.bincount(codes))
