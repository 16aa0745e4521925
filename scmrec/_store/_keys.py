"""The names under which results are stored. Each starts with the user's `key`."""

from hashlib import blake2b

from scmrec._types import Floats

#: The version of what is stored. A change that earlier results cannot follow raises it, with a migration.
FORMAT = 1
DEFAULT_KEY = "mrec"
#: Endings that the package keeps for itself, so that no transferred column or entry may have them.
RESERVED = {
    "obs": ("match", "novelty", "agreement", "outlier_score"),
    "obsm": ("coupling", "fitted", "prepared", "linked", "imputed", "prepared_counts", "prepared_quality"),
}
#: Endings of the package's other records in `uns`, which an alignment's own would replace.
RECORDS = ("prepared", "joint", "outliers")
#: The record that marks a frozen reference.
FROZEN = f"{DEFAULT_KEY}_reference"
_DIGEST_ROWS = 1024


def storable(name: object) -> str:
    """A name that HDF5 and Zarr take as a key. In both, `/` would open a group."""
    return str(name).replace("/", "_")


def label_key(key: str, column: object) -> str:
    """Where a column, or anything else named `column`, is stored."""
    if not isinstance(key, str) or not key.strip("."):
        raise ValueError(
            f'{key!r} cannot be the prefix of keys. Give key_added= and key= a name, like "mrec".'
        )
    return storable(f"{key}_{column}")


def confidence_key(key: str, column: object) -> str:
    """The `obs` column of a transferred label's confidence."""
    return label_key(key, f"{column}_confidence")


def probabilities_key(key: str, column: object) -> str:
    """The `obsm` entry of a transferred label's share for each class."""
    return label_key(key, f"{column}_probabilities")


def joint_key(key: str) -> str:
    """The `obsm` entry of the joint space."""
    return storable(f"X_{key}")


def fingerprint(*matrices: Floats) -> str:
    """A short text that tells these results from any others."""
    digest = blake2b(digest_size=8)
    for matrix in matrices:
        digest.update(repr(matrix.shape).encode() + matrix[:: 1 + len(matrix) // _DIGEST_ROWS].tobytes())
    return digest.hexdigest()
