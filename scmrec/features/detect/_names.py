"""What a table of features says of them: their names, in a form that compares across files."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from scmrec._checks import require_key

_ENSEMBL = re.compile(r"(ens[a-z]*g\d{6,})(\.\d+)?", re.IGNORECASE)
_SYMBOL_COLUMN = re.compile(r"symbol|^(gene|feature)s?$|^_index$|name|hgnc|mgi", re.IGNORECASE)
_ID_COLUMN = re.compile(r"ensembl|ensg|accession|(^|gene|feature|[\W_])ids?$", re.IGNORECASE)
# Names are judged on this many, spread evenly over the list.
_GLANCE = 200


def feature_keys(names: Iterable[str]) -> pd.Index:
    """Names without letter case, padding or Ensembl version. A default name ("0", "1", ...) gives ""."""
    keys = [name.strip().casefold() for name in np.asarray(names, dtype=object).tolist()]
    if _are_positions(keys):
        return pd.Index([""] * len(keys), dtype=object)
    return pd.Index([_unversioned(key) if key.startswith("ens") else key for key in keys], dtype=object)


def share_like(names: pd.Index, pattern: re.Pattern[str]) -> float:
    """About what share of the names begin with this pattern."""
    some = glance(names)
    return sum(pattern.match(name.strip()) is not None for name in some) / len(some)


def glance(names: pd.Index) -> pd.Index:
    """A few hundred of the names, enough to tell their kind."""
    return names[:: max(1, len(names) // _GLANCE)]


def namings(var: pd.DataFrame, gene_symbols: str | list[str] | None, side: str) -> list[pd.Index]:
    """Every list of names that the features have. The first holds symbols, if any does."""
    own = pd.Index(np.asarray(var.index.astype(str), dtype=object), dtype=object)
    if gene_symbols:
        titles = gene_symbols if isinstance(gene_symbols, list) else [gene_symbols]
        for title in titles:
            require_key(title, var.columns, f"{side}.var")
        return [_column(var[title], own) for title in titles]
    symbols, ids = (_columns_like(var, pattern, own) for pattern in (_SYMBOL_COLUMN, _ID_COLUMN))
    if are_symbols(own):
        return [own, *symbols, *ids]
    return sorted([*symbols, own, *ids], key=lambda names: not are_symbols(names))


def describe(names: pd.Index, usual: str = "symbols") -> str:
    """The kind of the names and an example, such as `"Ensembl IDs (ENSG00000141510)"`."""
    if _are_positions(names):
        return f"default names ({', '.join(names[:2])}, ...), which name no feature"
    kind = "Ensembl IDs" if share_like(names, _ENSEMBL) > 0.5 else usual
    return f"{kind} ({names[len(names) // 2]})"


def _unversioned(key: str) -> str:
    found = _ENSEMBL.fullmatch(key)
    return found[1] if found else key


def _are_positions(names: "list[str] | pd.Index") -> bool:
    """Default names are 0, 1, ..., or what a filter left of them; Entrez IDs run far higher."""
    return all(name.isdecimal() and len(name) <= 5 for name in names) or all(
        name == str(position) for position, name in enumerate(names)
    )


def are_symbols(names: pd.Index) -> bool:
    """Whether the names are neither Ensembl IDs nor numbers."""
    return share_like(names, _ENSEMBL) <= 0.5 and not all(name.isdecimal() for name in glance(names))


def _columns_like(var: pd.DataFrame, pattern: re.Pattern[str], own: pd.Index) -> list[pd.Index]:
    """Text columns with such a title whose values are mostly distinct, which a chromosome's are not."""
    titled = [column for title, column in var.items() if pattern.search(str(title))]
    text = [column for column in titled if not pd.api.types.is_numeric_dtype(column)]
    return [_column(column, own) for column in text if 2 * column.nunique() > column.count()]


def _column(column: pd.Series, own: pd.Index) -> pd.Index:
    """A column's names; a feature that it leaves blank keeps its own."""
    text = np.asarray(column.astype(str), dtype=object)
    blank = column.isna().to_numpy() | (text == "") | (text == "nan")
    return pd.Index(np.where(blank, own, text), dtype=object)
