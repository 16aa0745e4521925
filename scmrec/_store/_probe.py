"""A few of the reference's values, which tell it from another reference that has the same cell names.

They are compared by rank within each feature, so that the reference may be normalised, scaled or cut to fewer
features after aligning.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import issparse

from scmrec._types import Floats, Ints

_CELLS, _FEATURES = 32, 128
# The same cells correlate far above this even after denoising, and other cells around 0.
_LEAST_CORRELATION = 0.3
# With fewer values than this, chance reaches that correlation.
_FEWEST_VALUES = 100


def take_probe(reference: AnnData, mapping: Ints) -> dict[str, Any]:
    """Some matched cells' values in the features that vary most by rank; nothing if there is no `X`."""
    rows = np.unique(mapping[:: len(mapping) // (4 * _CELLS) + 1])
    rows = rows[rows >= 0][:: len(rows) // _CELLS + 1]
    if (values := _read(reference, rows)) is None:
        return {}
    detected = np.count_nonzero(values, axis=0)
    columns = np.argsort(-detected, kind="stable")[:_FEATURES]
    return {
        "probe": {
            "rows": rows,
            "features": _hashes(reference.var_names[columns]),
            "values": values[:, columns],
        }
    }


def require_same_values(stored: Mapping[str, Any], reference: AnnData, places: Ints, cure: str) -> None:
    """Refuse a reference whose probed cells, which are now at `places`, hold other values."""
    if "probe" not in stored:
        return
    rows, features, then = (np.asarray(stored["probe"][name]) for name in ("rows", "features", "values"))
    names = pd.Index(_hashes(reference.var_names))
    columns = np.append(np.flatnonzero(~names.duplicated(keep=False)), -1)[
        names.drop_duplicates(keep=False).get_indexer(features)
    ]
    kept = np.flatnonzero(places[rows] >= 0)
    kept = kept[np.argsort(places[rows[kept]])]
    if (
        len(kept) * np.count_nonzero(columns >= 0) < _FEWEST_VALUES
        or (now := _read(reference, places[rows[kept]])) is None
    ):
        return
    first, second = _ranks(then[kept][:, columns >= 0]), _ranks(now[:, columns[columns >= 0]])
    if np.sum(first * second) < _LEAST_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second):
        raise ValueError(
            "This reference has the cell names of the one that was aligned, but other values in X, so it is "
            f"another data set or its names were reassigned. {cure}"
        )


def _read(reference: AnnData, rows: Ints) -> Floats | None:
    if (
        not reference.n_vars
        or not len(rows)
        or (matrix := reference.X) is None
        or matrix.dtype.kind not in "fiub"
    ):
        return None
    values = matrix[rows]
    values = values.compute() if hasattr(values, "compute") else values
    return np.nan_to_num(np.asarray(values.toarray() if issparse(values) else values, np.float32))


def _hashes(names: pd.Index) -> Ints:
    return np.asarray(pd.util.hash_array(np.asarray(names, object), categorize=False))


def _ranks(values: Floats) -> Floats:
    """Each value's centred rank within its column."""
    return np.asarray(np.sign(values[:, None] - values).sum(axis=1))
