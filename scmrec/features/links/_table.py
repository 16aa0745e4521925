"""The table that `links=` takes: query feature, reference feature, and an optional weight."""

import re
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from scmrec._types import Ints
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._names import feature_keys
from scmrec.features.io._genomes import GENOME
from scmrec.features.io._tables import (
    TableSource,
    as_text,
    find_column,
    read_cells,
    require_cells,
    require_file,
)

# "0,5" is a half; "1,000" could be one or a thousand.
_DECIMAL_COMMA = r"^(?![-+]?[1-9]\d{0,2},\d{3}$)([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)$"
_BEFORE_CHROMOSOME = re.compile(f"^(?:{GENOME.pattern})?(?:chr)?", GENOME.flags)
_MOST_COLUMNS = 6
_WEIGHT = ("weight", "weights")


@dataclass(frozen=True)
class Lookup:
    """A side's columns by any of their names."""

    #: A `key` and its `column` in each row.
    table: pd.DataFrame
    example: str
    peaks: bool = False

    @classmethod
    def of(cls, assay: Assay) -> "Lookup":
        return cls.of_names([assay.names, *assay.aliases], peaks=assay.modality == "atac")

    @classmethod
    def of_names(cls, namings: list[pd.Index], *, peaks: bool = False) -> "Lookup":
        tables = [
            pd.DataFrame({"key": _keys(names, peaks), "column": range(len(names))}) for names in namings
        ]
        table = pd.concat(tables).drop_duplicates()
        return cls(table[table["key"] != ""], str(namings[0][0]), peaks)

    def find(self, names: pd.Series) -> tuple[Ints, Ints]:
        """Each pair of a position among `names` and a column of that name."""
        wanted = pd.DataFrame({"key": _keys(names, self.peaks), "position": range(len(names))})
        found = wanted.merge(self.table, on="key")
        return found["position"].to_numpy(np.int64), found["column"].to_numpy(np.int64)


def read_links(source: TableSource, query: Lookup, reference: Lookup) -> pd.DataFrame:
    """The `query` column, `reference` column and `weight` of each link between measured features.

    The two columns of names are known by what they hold, so a header, a title or row numbers do no harm.
    The weights are the column headed "weight", or else the next one if it holds numbers.
    """
    cells = source if isinstance(source, pd.DataFrame) else read_cells("links", require_file("links", source))
    columns = [as_text(cells.iloc[:, i]) for i in range(min(cells.shape[1], _MOST_COLUMNS))]
    if len(columns) < 2 or cells.empty:
        raise ValueError(
            f"links has {len(cells)} rows and {len(columns)} columns. Give a row for each link, with the "
            "query's feature, the reference's feature and, if you like, a weight."
        )
    in_query, in_reference = (
        [pd.DataFrame(dict(zip(("row", side), lookup.find(column), strict=True))) for column in columns]
        for side, lookup in (("query", query), ("reference", reference))
    )
    readings = {
        (i, j): in_query[i].merge(in_reference[j], on="row") for i, j in permutations(range(len(columns)), 2)
    }
    used, links = max(readings.items(), key=lambda reading: len(reading[1]))
    if links.empty:
        raise ValueError(
            f"No row of links names a feature of each side. Its last row is {[c.iloc[-1] for c in columns]}; "
            f"the query's features look like {query.example!r}, the reference's like {reference.example!r}. "
            "Spell them as the data do, or name a column of symbols with gene_symbols=."
        )
    headings = [cells.columns, *cells.iloc[: links["row"].min()].to_numpy()]
    headed = (find_column(list(row)[: len(columns)], _WEIGHT) for row in headings)
    at = next((each for each in headed if each is not None), max(used) + 1)
    third = [column.iloc[links["row"]] for column in columns[at : at + 1]]
    links["weight"] = _weights(third[0]) if third and third[0].str.match(r"[-+.]*\d|inf$").any() else 1.0
    return links.drop_duplicates(["query", "reference"], keep="last")


def _weights(cells: pd.Series) -> pd.Series:
    text = cells.where(cells != "", "1").str.replace(_DECIMAL_COMMA, r"\1.\2", regex=True)
    weights = pd.to_numeric(text, errors="coerce").astype(np.float64)
    require_cells(cells, np.isfinite(weights), "links", "a weight must be a plain number, such as 0.5")
    return (weights / (weights.abs().max() or 1)).reset_index(drop=True)


def _keys(names: pd.Index | pd.Series, peaks: bool) -> pd.Index:
    # In a table that the user wrote, even a number is a name; the last entry keeps it from looking default.
    keys = feature_keys([*names.tolist(), "-"])[:-1]
    return (
        pd.Index([re.sub("[:_.]", "-", _BEFORE_CHROMOSOME.sub("", key)) for key in keys], dtype=object)
        if peaks
        else keys
    )
