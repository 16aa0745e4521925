"""Where genes lie: from a table, from `var`, or from a GTF, GFF3 or BED file."""

import numpy as np
import pandas as pd

from scmrec._types import Ints
from scmrec.features.io._gtf import read_gtf
from scmrec.features.io._peaks import parse_peaks
from scmrec.features.io._tables import (
    TableSource,
    as_positions,
    as_text,
    file_format,
    find_column,
    plain_heading,
    read_cells,
    require_file,
)

_CHROM = ("chrom", "chromosome", "chr", "seqname", "seqnames", "seqid", "contig", "chromosomename")
_HEADINGS = {
    "chrom": (*_CHROM, "chromosomescaffoldname"),
    "start": ("start", "genestart", "startposition", "chromstart", "txstart"),
    "end": ("end", "geneend", "endposition", "stop", "chromend", "txend"),
}
# UCSC's own headings, which its formats define as 0-based.
_ZERO_BASED = ("chromstart", "txstart")
_NAMES = (
    *("gene", "genes", "genename", "genesymbol", "symbol", "name", "name2", "externalgenename", "hgncsymbol"),
    *("mgisymbol", "id", "geneid", "geneids", "genestableid", "ensemblgeneid", "ensemblid", ""),
)
_MINUS = ("-", "-1", "-1.0", "\N{MINUS SIGN}", "minus", "reverse")


def read_genes(source: TableSource) -> pd.DataFrame:
    """One row for each name of each gene, with `name`, `chrom`, `start`, `end` and `strand`.

    Intervals are 0-based and half open. `strand` is 1, -1, or 0 where it is not known, and the
    index numbers the genes, so that a gene's symbol and its ID share a value.
    """
    if isinstance(source, pd.DataFrame):
        return _from_table(source, [source.index])
    path = require_file("genes", source)
    if file_format(path) in (".gtf", ".gff", ".gff3"):
        return _from_table(read_gtf(path), [])
    cells = read_cells("genes", path)
    return _from_table(_as_bed(cells) if file_format(path) == ".bed" else _under_header(cells), [])


def intervals_in_var(var: pd.DataFrame, names: pd.Index) -> pd.DataFrame | None:
    """The coordinates that `var` holds, as `read_genes` gives them and indexed by position."""
    if _has_coordinates(var.columns):
        return _from_table(var, [names], own_names=False)
    if "interval" in var.columns and len(found := parse_peaks(var["interval"])):
        return found.assign(name=names[found.index], strand=0)
    return None


def locate_peaks(var: pd.DataFrame, names: pd.Index) -> pd.DataFrame | None:
    """The peaks' intervals by position, from their names or else from `var`."""
    if 2 * len(peaks := parse_peaks(names)) > len(names):
        return peaks
    found = intervals_in_var(var, names)
    return None if found is None or found.empty else found


def _has_coordinates(headings: pd.Index | pd.Series) -> bool:
    return all(find_column(headings, spellings) is not None for spellings in _HEADINGS.values())


def _no_header(seen: pd.Index | pd.Series) -> ValueError:
    return ValueError(
        "genes needs columns headed gene, chrom, start and end (strand is optional), but it begins with "
        f"{[str(cell)[:30] for cell in list(seen)[:8]]}. Add that header, or, if this is a GTF, GFF3 or BED "
        "file, end its name in .gtf, .gff3 or .bed."
    )


def _under_header(cells: pd.DataFrame) -> pd.DataFrame:
    for line, row in cells.head(50).iterrows():
        if _has_coordinates(row):
            return cells.loc[line + 1 :].set_axis(list(row), axis=1)
    raise _no_header(cells.iloc[0])


def _as_bed(cells: pd.DataFrame) -> pd.DataFrame:
    headings = ["chrom", "chromStart", "chromEnd", "name", "score", "strand"][: cells.shape[1]]
    if "name" not in headings:
        raise ValueError("genes is a BED file without gene names. Put them in the fourth column.")
    table = cells.iloc[:, : len(headings)].set_axis(headings, axis=1)
    return table[~table["chrom"].str.match(r"#|track\b|browser\b|chrom$")]


def _from_table(table: pd.DataFrame, names: list[pd.Index], *, own_names: bool = True) -> pd.DataFrame:
    if not _has_coordinates(table.columns):
        raise _no_header(table.columns)
    chrom, start, end = (as_text(table.iloc[:, find_column(table.columns, s)]) for s in _HEADINGS.values())
    # Rows without a place are genes that were not located, notes below the table, or the header again.
    placed = ((chrom != "") & (start != "") & (end != "") & (start != str(start.name))).to_numpy()
    first, last = as_positions(start[placed]).to_numpy(), as_positions(end[placed]).to_numpy()
    genes = pd.DataFrame(
        {
            "chrom": chrom.to_numpy(object)[placed],
            "start": np.maximum(np.minimum(first, last) - (plain_heading(start.name) not in _ZERO_BASED), 0),
            "end": np.maximum(first, last),
            "strand": _strands(table)[placed],
        },
        index=np.flatnonzero(placed),
    )
    columns = [pd.Series(index) for index in names if not pd.api.types.is_integer_dtype(index)]
    if own_names:
        columns += [table.iloc[:, i] for i, h in enumerate(table.columns) if plain_heading(h) in _NAMES]
    if not columns:
        raise _no_header(table.columns)
    named = pd.concat([genes.assign(name=as_text(column).to_numpy(object)[placed]) for column in columns])
    return named[named["name"] != ""]


def _strands(table: pd.DataFrame) -> Ints:
    if (column := find_column(table.columns, ["strand"])) is None:
        return np.zeros(len(table), np.int64)
    cells = as_text(table.iloc[:, column]).str.lstrip("'").str.lower()
    plus = cells.isin(["+", "1", "+1", "1.0", "plus", "forward"]).to_numpy(np.int64)
    return np.asarray(plus - cells.isin(_MINUS).to_numpy(np.int64))
