"""The options of a call, as `uns` keeps them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from scmrec._store._edit import read_record
from scmrec._store._keys import storable


def as_params(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, in a form that can be saved."""
    return {name: plain(value) for name, value in options.items() if value is not None}


def sample_column(query: AnnData, key: str) -> str | None:
    """The query's column that its alignment took for the samples, if it still has that."""
    given = (read_record(query, storable(key)) or {}).get("params", {}).get("batch_key", "")
    return None if isinstance(given, str) or given[0] not in query.obs else str(given[0])


def plain(value: Any) -> Any:
    """An option's value in a form that `uns` can save."""
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    if isinstance(value, str | int | float | np.generic):
        return value
    if isinstance(value, tuple | list) and len(value) <= 100:
        return [str(plain(item)) for item in value]
    return getattr(value, "__name__", "none" if value is None else type(value).__name__)
