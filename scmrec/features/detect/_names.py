"""What a table of features says of them: their names, in a form that compares across files."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from scmrec._checks import require_key
from scmrec.features.io._genomes import GENOME, by_genome

_ENSEMBL = re.compile(r"(ens[a-z]*g\d{6,})(\.\d+)?", re.IGNORECASE)
# A symbol in one name with its Ensembl ID, its Entrez ID (TCGA) or its chromosome (CEL-Seq2).
_ID = r"(?P<id>(?:ens[a-z]*g|fbgn|wbgene)\d{6,}(?:\.\d+)?)"
_JOINED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_ID}[-_.:|,;/ ]+\(?(?P<symbol>(?=.*[a-z]).+?)\)?$",
        rf"(?P<symbol>.+?)[-_.:|,;/ (]+{_ID}\)?$",
        r"(?P<symbol>[^|]+)\|(?P<id>\d+)$",
        r"(?P<symbol>.+)(?:__|--)chr\w+$",
    )
]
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
    return sum(pattern.match(name.strip()) is not None for name in some.tolist()) / max(len(some), 1)


def glance(names: pd.Index) -> pd.Index:
    """A few hundred of the names, enough to tell their kind."""
    return names[:: max(1, len(names) // _GLANCE)]


def namings(var: pd.DataFrame, gene_symbols: str | list[str] | None, side: str) -> list[pd.Index]:
    """Every list of names that the features have. The first holds symbols, if any does."""
    own = _own_names(var)
    if gene_symbols:
        titles = gene_symbols if isinstance(gene_symbols, list) else [gene_symbols]
        for title in titles:
            require_key(title, var.columns, f"{side}.var")
        return [names for title in titles for names in _readings(_column(var[title], own))]
    symbols, ids = (_columns_like(var, pattern, own) for pattern in (_SYMBOL_COLUMN, _ID_COLUMN))
    readings = _readings(own)
    if are_symbols(readings[0]):
        return [*readings, *symbols, *ids]
    return sorted([*symbols, *readings, *ids], key=lambda names: not are_symbols(names))


def all_namings(var: pd.DataFrame) -> list[pd.Index]:
    """The lists of `namings`, then every column that could name the features, whatever its title."""
    return [*namings(var, None, ""), *_columns_like(var, re.compile(""), _own_names(var))]


def describe(names: pd.Index, usual: str = "symbols") -> str:
    """The kind of the names and an example, such as `"Ensembl IDs (ENSG00000141510)"`."""
    if _are_positions(names):
        return f"default names ({', '.join(names[:2])}, ...), which name no feature"
    kind = "Ensembl IDs" if share_like(names, _ENSEMBL) > 0.5 else usual
    return f"{kind} ({names[len(names) // 2]})"


def _own_names(var: pd.DataFrame) -> pd.Index:
    return pd.Index(np.asarray(var.index.astype(str), dtype=object), dtype=object)


def _readings(names: pd.Index) -> list[pd.Index]:
    """The plain names within names that carry a genome or an ID, and those names themselves."""
    if share_like(names, GENOME) > 0.5:
        bare = [reading for each in by_genome(names) for reading in _parts(each)]
        # Of two genomes, neither stands for the side: its partner's names choose.
        return [names, *bare] if share_like(bare[0], GENOME) else [*bare, names]
    return _parts(names)


def _parts(names: pd.Index) -> list[pd.Index]:
    pattern = next((pattern for pattern in _JOINED if share_like(names, pattern) > 0.5), None)
    if pattern is None:
        return [names]
    parts = pd.Series(names).str.strip().str.extract(re.compile(f"^{pattern.pattern}", pattern.flags))
    return [*(_column(parts[part], names) for part in ("symbol", "id") if part in parts), names]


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
    distinct = [column for column in text if 2 * column.nunique() > column.count()]
    return [names for column in distinct for names in _readings(_column(column, own))]


def _column(column: pd.Series, own: pd.Index) -> pd.Index:
    """A column's names; a feature that it leaves blank keeps its own."""
    text = np.asarray(column.astype(str), dtype=object)
    blank = column.isna().to_numpy() | (text == "") | (text == "nan")
    return pd.Index(np.where(blank, own, text), dtype=object)
