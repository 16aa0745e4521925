"""Small tables from files, as people and spreadsheets save them."""

import csv
import gzip
import re
from collections.abc import Collection
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import pandas as pd

#: A table, or the path of a file that holds one.
TableSource: TypeAlias = pd.DataFrame | str | PathLike[str]

# In order of preference: a file with semicolons may also hold commas, but seldom the other way.
_DELIMITERS = ("\t", ";", ",", "|", " ")
_LINES_TO_JUDGE = 200
_COMPRESSED = (".gz", ".bgz")
# R writes round numbers as 1e+05, exactly. A spreadsheet's 1.2E+07 has lost digits, and is refused.
_ALL_DIGITS = "|".join(rf"\d\.\d{{{power},}}E\+0{power}" for power in range(1, 10))
_POSITION = rf"\d{{1,15}}(\.0)?|\d{{1,3}}(,\d{{3}}){{1,4}}|\d(\.\d+)?e\+0\d|{_ALL_DIGITS}"


def require_file(option: str, source: object) -> Path:
    """The path that an option names, refused if there is no such file."""
    if not isinstance(source, str | PathLike):
        raise TypeError(f"{option} takes a DataFrame or a file's path, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{option}={str(source)!r} is not a file.")
    return path


def file_format(path: Path) -> str:
    """The suffix that tells a file's format, whether or not it is compressed."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def open_text(path: Path) -> IO[str]:
    """Open a UTF-8 file, gzipped if its name says so."""
    if path.suffix.lower() in _COMPRESSED:
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


def unreadable(option: str, path: Path, error: Exception) -> ValueError:
    """The refusal of a file that is not the text that its name promises."""
    return ValueError(
        f"{option}={str(path)!r} cannot be read ({error}). Save it as UTF-8 text, "
        "with a name that ends in .gz if, and only if, it is gzipped."
    )


def read_cells(option: str, path: Path) -> pd.DataFrame:
    """Every row that is not empty, as stripped text, indexed by its line number. Empty cells are ""."""
    try:
        with open_text(path) as file:
            lines = file.readlines()
        reader = csv.reader(lines, delimiter=_delimiter(lines), skipinitialspace=True)
        numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except (UnicodeError, OSError, EOFError, csv.Error) as error:
        raise unreadable(option, path, error) from error
    rows = {line: row for line, row in numbered if any(row)}
    if not rows:
        raise ValueError(f"{option}={str(path)!r} is empty.")
    columns = zip_longest(*rows.values(), fillvalue="")
    cells = pd.DataFrame(dict(enumerate(columns)), index=list(rows), dtype=object)
    return cells.loc[:, (cells != "").any()]


def as_text(column: pd.Series) -> pd.Series:
    """A column as stripped text, with "" for what is missing."""
    return column.astype(object).where(column.notna(), "").astype(str).str.strip()


def as_positions(cells: pd.Series) -> pd.Series:
    """A column of text as positions on a chromosome."""
    wanted = "a start or an end must be a whole number, written out in full"
    require_cells(cells, cells.str.fullmatch(_POSITION), "genes", wanted)
    return cells.str.replace(",", "").astype(np.float64).round().astype(np.int64)


def plain_heading(heading: object) -> str:
    """A column's heading without its case, punctuation, or unit in brackets."""
    return re.sub(r"\(.*?\)|[\W_]", "", str(heading).casefold())


def find_column(headings: Collection[object], spellings: Collection[str]) -> int | None:
    """The position of the heading that has the earliest of these spellings."""
    plain = [plain_heading(heading) for heading in headings]
    return next((plain.index(spelling) for spelling in spellings if spelling in plain), None)


def require_cells(cells: pd.Series, valid: pd.Series, option: str, wanted: str) -> None:
    """Refuse the first cell that is not valid, by its row and value."""
    if not valid.all():
        first = int(valid.to_numpy(bool).argmin())
        raise ValueError(f"{option} has {cells.iloc[first]!r} in row {cells.index[first]}: {wanted}.")


def _delimiter(lines: list[str]) -> str:
    filled = [line for line in lines[:_LINES_TO_JUDGE] if line.strip() and not line.startswith("#")]
    common = (mark for mark in _DELIMITERS if 2 * sum(mark in line for line in filled) >= len(filled))
    return next(common, "\t")
