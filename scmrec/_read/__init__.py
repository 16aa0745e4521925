"""What the user's options name in their objects: columns, coordinates and measurements."""

from scmrec._read._columns import (
    anchor_codes,
    as_groups,
    as_labels,
    is_amount,
    names_in,
    read_batches,
    read_column,
    require_batches,
)
from scmrec._read._measurements import Columns, Modality, read_side, read_sides
from scmrec._read._representation import in_order_of, measured_cells, read_coordinates, read_representation
from scmrec._read._results import read_samples, read_transferred

__all__ = [
    "Columns",
    "Modality",
    "anchor_codes",
    "as_groups",
    "as_labels",
    "in_order_of",
    "is_amount",
    "measured_cells",
    "names_in",
    "read_batches",
    "read_column",
    "read_coordinates",
    "read_representation",
    "read_samples",
    "read_side",
    "read_sides",
    "read_transferred",
    "require_batches",
]
