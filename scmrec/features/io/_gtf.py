"""The genes of a GTF or GFF3 file."""

from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from scmrec.features.io._genomes import plain_chromosomes
from scmrec.features.io._peaks import bioframe_module
from scmrec.features.io._tables import as_positions, as_text, open_text, unreadable

_LINES_AT_ONCE = 100_000
_KINDS = {
    "gene": "(?:.*_|pseudo)?gene",
    "transcript": "(?:.*_)?transcript|.*RNA",
    "exon": "exon",
    "region": "region",
}
# No intron of a mammal is longer, so exons further apart are copies, whatever their names.
_LONGEST_INTRON = 1_200_000
_LOCUS = ["gene", "gene_id", "chrom", "strand"]


def read_gtf(path: Path) -> pd.DataFrame:
    """A row for each copy of each gene, 1-based: its own line, or else its transcripts' or exons' extent."""
    try:
        # Neither format quotes a field, and within a line of GFF3 a `#` is text.
        options = {"quoting": 3, "dtype": object, "keep_default_na": False, "chunksize": _LINES_AT_ONCE}
        with open_text(path) as file, bioframe_module() as bioframe:
            chunks = [_telling_lines(chunk) for chunk in bioframe.read_table(file, "gtf", **options)]
    except (UnicodeError, OSError, EOFError, pd.errors.ParserError) as error:
        raise unreadable("genes", path, error) from error
    lines = pd.concat(chunks) if chunks else pd.DataFrame(columns=["kind"])
    if (lines["kind"] == "region").all():
        raise ValueError(
            f"genes={str(path)!r} has no gene, transcript or exon line with 9 tab-separated fields."
        )
    pieces = _outermost(lines[lines["kind"] != "region"])
    genes = _merged(_merged(pieces, [*_LOCUS, "transcript"], _LONGEST_INTRON), _LOCUS, 0)
    return pd.concat(
        [genes, _on_named_chromosomes(genes, lines[lines["kind"] == "region"])], ignore_index=True
    )


def _telling_lines(chunk: pd.DataFrame) -> pd.DataFrame:
    """The lines that may place a gene. Most lines are exons within the transcript just above them."""
    codes, features = pd.factorize(as_text(chunk["feature"]))
    kinds = np.select([features.str.fullmatch(pattern) for pattern in _KINDS.values()], list(_KINDS), "")
    lines = chunk.assign(kind=kinds[codes])
    lines = lines[(lines["kind"] != "") & ~as_text(lines["chrom"]).str.startswith("#")]
    lines = lines.assign(**{name: as_positions(as_text(lines[name])) for name in ("start", "end")})
    is_whole = lines["kind"].isin(["gene", "transcript"]).to_numpy()
    above = lines.iloc[np.maximum.accumulate(np.where(is_whole, np.arange(len(lines)), 0))].set_axis(
        lines.index
    )
    within = (lines["start"] >= above["start"]) & (lines["end"] <= above["end"])
    within &= (lines["chrom"] == above["chrom"]) & (lines["strand"] == above["strand"])
    return lines[~(within & (lines["kind"] == "exon") & above["kind"].isin(["gene", "transcript"]))]


def _outermost(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines that are no part of another, with their names. GTF tells by `gene_id`, GFF3 by `Parent`."""
    text = as_text(lines["attributes"])
    gene_id, own_id, parent = (_attribute(text, key) for key in ("gene_id", "ID", "Parent"))
    is_gene = lines["kind"] == "gene"
    keys = gene_id + " " + lines["chrom"]
    is_part = keys.isin(keys[is_gene & (gene_id != "")])
    is_part |= parent.str.replace(",.*", "", regex=True).isin(own_id[own_id != ""])
    kept = is_gene | ~is_part
    text = text[kept]
    named = lines[kept].assign(
        gene=_attribute(text, "gene_name", "gene", "Name").map(unquote),
        gene_id=_attribute(text, "gene_id", "ID").map(unquote),
        transcript=_attribute(text, "transcript_id"),
    )
    # Only exons are joined across a gap.
    return named.assign(
        transcript=named["transcript"].where(named["kind"] == "exon", named.index.astype(str))
    )


def _attribute(attributes: pd.Series, key: str, *others: str) -> pd.Series:
    """The value of the first of these keys that each line has."""
    values = as_text(attributes.str.extract(rf'(?:^|;)\s*{key}[ =]"?([^";]+)', expand=False))
    lacking = values == ""
    return (
        values.mask(lacking, _attribute(attributes[lacking], *others)) if others and lacking.any() else values
    )


def _merged(pieces: pd.DataFrame, keys: list[str], gap: int) -> pd.DataFrame:
    """One row for each run of pieces that have the same keys and lie no more than `gap` apart."""
    pieces = pieces.assign(group=pieces.groupby(keys, sort=False).ngroup()).sort_values(["group", "start"])
    reach = pieces.groupby("group")["end"].cummax().groupby(pieces["group"]).shift()
    runs = (reach.isna() | (pieces["start"] > reach + gap)).cumsum().to_numpy()
    return pieces.groupby(runs).agg({**dict.fromkeys(keys, "first"), "start": "min", "end": "max"})


def _on_named_chromosomes(genes: pd.DataFrame, regions: pd.DataFrame) -> pd.DataFrame:
    """The genes again, on the chromosomes that RefSeq's GFF3 names for its accessions of any species."""
    text = as_text(regions["attributes"])
    names = _attribute(text, "chromosome")
    is_other = plain_chromosomes(regions["chrom"]) != plain_chromosomes(names)
    # A scaffold names its chromosome too, but has coordinates of its own.
    is_new = (_attribute(text, "genome") == "chromosome") & (names != "") & is_other
    renamed = genes["chrom"].map(dict(zip(regions["chrom"][is_new], names[is_new], strict=True)))
    return genes.assign(chrom=renamed)[renamed.notna()]
