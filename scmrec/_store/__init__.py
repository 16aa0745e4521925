"""The one place that knows what is stored in the user's objects, and where."""

from scmrec._store._alignment import (
    Alignment,
    forget_results,
    open_alignment,
    put_alignment,
    read_alignment,
    read_coupling,
    read_is_cell,
    read_joint,
    read_own_space,
    read_result,
    write_outlier_scores,
)
from scmrec._store._edit import (
    Edit,
    check_cells,
    check_pair,
    commit,
    copy_pair,
    obs_frame,
    quietly,
    read_layer,
)
from scmrec._store._frozen import frozen_space, new_frozen, own_space, read_frozen, read_weights
from scmrec._store._integration import open_integration, write_integration
from scmrec._store._keys import confidence_key, joint_key, label_key
from scmrec._store._measurements import layer_called, read_input
from scmrec._store._params import as_params, plain, sample_column
from scmrec._store._prepared import Prepared, check_prepared_keys, prepared_key, read_prepared, write_prepared
from scmrec._store._registration import (
    claim_registration,
    put_registration,
    read_positions,
    read_registration,
)
from scmrec._store._transferred import (
    claim_transfer,
    open_transfer,
    put_imputed,
    put_labels,
    put_values,
    table,
    transferred_columns,
)

__all__ = [
    "Alignment",
    "Edit",
    "Prepared",
    "as_params",
    "check_cells",
    "check_pair",
    "check_prepared_keys",
    "claim_registration",
    "claim_transfer",
    "commit",
    "confidence_key",
    "copy_pair",
    "forget_results",
    "frozen_space",
    "joint_key",
    "label_key",
    "layer_called",
    "new_frozen",
    "obs_frame",
    "open_alignment",
    "open_integration",
    "open_transfer",
    "own_space",
    "plain",
    "prepared_key",
    "put_alignment",
    "put_imputed",
    "put_labels",
    "put_registration",
    "put_values",
    "quietly",
    "read_alignment",
    "read_coupling",
    "read_frozen",
    "read_input",
    "read_is_cell",
    "read_joint",
    "read_layer",
    "read_own_space",
    "read_positions",
    "read_prepared",
    "read_registration",
    "read_result",
    "read_weights",
    "sample_column",
    "table",
    "transferred_columns",
    "write_integration",
    "write_outlier_scores",
    "write_prepared",
]
