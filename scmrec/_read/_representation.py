"""The user's own coordinates, as `use_rep` names them."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import issparse

from scmrec._checks import require_key, require_memory
from scmrec._types import Bools, Floats

# In up to this many dimensions a row of zeros is a position; in more, a cell where nothing was measured.
_SPACE = 3


def read_representation(adata: AnnData, side: str, name: str) -> tuple[Any, Any]:
    """The matrix in memory, and the names of its columns if it has any."""
    entries = {**adata.obsp, **adata.obsm}
    require_key(name, ["X", *entries], f"{side}.obsm")
    matrix = adata.X if name == "X" else entries[name]
    if matrix is None:
        raise ValueError(f"The {side} has no X. Name an entry of obsm with use_rep=.")
    if name in adata.obsp and issparse(matrix):
        raise ValueError(f"{side}.obsp[{name!r}] is sparse, but precomputed distances must be complete.")
    names = adata.var_names if name == "X" else matrix.columns if isinstance(matrix, pd.DataFrame) else None
    return _loaded(matrix, f"the {side}'s {name!r}"), None if names is None else names.astype(str)


def measured_cells(matrix: Any, name: str) -> Bools:
    """The cells that are not empty. An empty one is a row of zeros, or of NaN in prepared coordinates."""
    measured = np.ones(matrix.shape[0], bool)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or not matrix.shape[1]:
        return measured
    if issparse(matrix):
        measured = np.asarray((matrix != 0).sum(axis=1)).ravel() > 0
    elif name.endswith(("_prepared", "_linked")):
        return np.asarray(~np.isnan(matrix[:, 0]))
    else:
        suspects = np.flatnonzero(matrix[:, 0] == 0)
        measured[suspects] = matrix[suspects].any(axis=1)
    # Nothing but zeros is a side of identical cells, or the distances between them.
    return np.asarray(measured | (matrix.shape[1] <= _SPACE or not measured.any()))


def read_coordinates(adata: AnnData, side: str, use_rep: str) -> tuple[Floats, Bools]:
    """The coordinates, and the cells that have any: a row of NaN or of zeros is an empty cell."""
    values = read_representation(adata, side, use_rep)[0]
    usable = measured_cells(values, use_rep)
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind == "f" and values.size:
        suspects = np.flatnonzero(np.isnan(values[:, 0]))
        usable[suspects] = ~np.isnan(values[suspects]).all(axis=1)
    return values, usable


def in_order_of(matrix: Any, names: Any, wanted: Any) -> Any:
    """The query's matrix with its columns in the reference's order. Numbered columns stay as they are."""
    if names is None or wanted is None or len(names) != len(wanted) or names.equals(wanted):
        return matrix
    if any(each.str.isdigit().all() for each in (names, wanted)):
        return matrix
    names, wanted = names.str.casefold(), wanted.str.casefold()
    if not (names.is_unique and wanted.is_unique and names.isin(wanted).all()):
        raise ValueError(
            "use_rep compares the sides column by column, but their var_names differ, or their column "
            "names. Give the columns the same names; or leave use_rep out and run scmrec.pp.mrec_prepare, "
            'which matches features by name; or use mode="gromov".'
        )
    return matrix[:, names.get_indexer(wanted)]


def _loaded(matrix: Any, what: str) -> Any:
    if issparse(matrix):
        return matrix
    if not isinstance(matrix, np.ndarray):
        cure = "Run scmrec.pp.mrec_prepare, which reads it in blocks, and leave use_rep out."
        require_memory(8 * matrix.shape[0] * matrix.shape[-1], f"Loading {what}", cure)
    for load in ("compute", "to_memory"):
        if not isinstance(matrix, pd.DataFrame) and hasattr(matrix, load):
            return getattr(matrix, load)()
    return np.asarray(matrix)
