"""The space in which `mrec_integrate` leaves an object's batches."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

from scmrec._store._edit import Edit, commit
from scmrec._store._keys import fingerprint, joint_key, label_key
from scmrec._types import Floats


def open_integration(adata: AnnData, key: str) -> Edit:
    """The edit, refused now if a key is taken. It has an alignment's record, so each replaces the other."""
    edit = Edit(adata, "adata", label_key(key, "joint"))
    edit.claim("obsm", joint_key(key))
    return edit


def write_integration(edit: Edit, coordinates: Floats, params: Mapping[str, Any], key: str) -> None:
    """Fill and commit the edit of `open_integration`."""
    edit.put("obsm", joint_key(key), coordinates)
    edit.fields.update(run=fingerprint(coordinates), params=dict(params))
    commit(edit)
