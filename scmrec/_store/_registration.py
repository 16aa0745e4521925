"""A registration in the query: its positions in the reference's frame, and the transform that gave them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import issparse

from scmrec._checks import require_key
from scmrec._store._edit import Edit, check_cells, read_record
from scmrec._store._keys import label_key, storable
from scmrec._types import Floats

if TYPE_CHECKING:
    from scmrec.engine import Registered

_SOURCE = "the registered positions"
# Cells with bad positions that an error names.
_NAMED = 3


def read_positions(adata: AnnData, side: str, name: str) -> Floats:
    """An entry of `obsm` as finite positions in two or three dimensions, in float64."""
    require_key(
        name, adata.obsm, f"{side}.obsm", "Name the entry that holds the positions with spatial_key=."
    )
    where, stored = f"{side}.obsm[{name!r}]", adata.obsm[name]
    if isinstance(stored, pd.DataFrame):
        stored = stored.astype(object).where(stored.notna(), np.nan)
    try:
        positions = np.asarray(stored.toarray() if issparse(stored) else stored, np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{where} holds more than numbers. Keep only the columns of coordinates.") from None
    if positions.ndim != 2 or positions.shape[1] not in (2, 3):
        raise ValueError(
            f"{where} has shape {positions.shape}, but positions have 2 or 3 columns. Name the entry that "
            "holds them with spatial_key=."
        )
    if len(bad := np.flatnonzero(~np.isfinite(positions).all(axis=1))):
        names = ", ".join(map(repr, adata.obs_names[bad[:_NAMED]])) + ", ..." * (len(bad) > _NAMED)
        raise ValueError(
            f"{where} is missing or not finite for {len(bad):,} of {len(positions):,} cells ({names}). "
            f"Remove them: {side} = {side}[np.isfinite({where}).all(axis=1)].copy()."
        )
    return positions


def claim_registration(edit: Edit, key: str) -> None:
    """Reserve the key of the registered positions in an alignment's edit."""
    edit.claim("obsm", label_key(key, "registered"), _SOURCE)


def put_registration(edit: Edit, result: "Registered", key: str) -> None:
    """Add the registered positions and the transform to an alignment's edit."""
    edit.put("obsm", label_key(key, "registered"), result.positions, _SOURCE)
    edit.fields["transform"] = dict(vars(result.transform))


def read_registration(query: AnnData, key: str) -> Mapping[str, Any]:
    """The query's record of a registration."""
    check_cells(query, "The query")
    record = read_record(query, storable(key))
    if record is None or "transform" not in record:
        raise KeyError(
            f"The query has no registration under key={key!r}. Run scmrec.tl.mrec_register(query, reference) "
            "first, and give its key_added as key."
        )
    return record
