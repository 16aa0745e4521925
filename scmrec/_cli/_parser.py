"""The command's options. Each is named after the keyword that it sets, and keeps that keyword's default."""

import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from scmrec import __version__


class Option(NamedTuple):
    metavar: str
    help: str
    type: Callable[[str], Any] = str
    #: Whether `--query-NAME` and `--reference-NAME` exist, and what a side gets where neither is given.
    sided: bool = False
    unset: str | None = None


def number(text: str) -> float | str:
    return text if text == "auto" else float(text)


def count(text: str) -> int | str:
    return text if text == "auto" else int(text)


def seed(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


PREPARE = {
    "modality": Option("KIND", "rna, atac, protein or other (default: detected)", sided=True, unset="auto"),
    "layer": Option("NAME", "the layer with the counts (default: X)", sided=True),
    "gene_symbols": Option("COLUMN", "the column of var with gene symbols", sided=True),
    "genes": Option("FILE", "gene coordinates (GTF, GFF3, BED or TSV), for ATAC against RNA", Path),
    "links": Option("FILE", "a table of query feature, reference feature and optional weight", Path),
    "n_comps": Option("N", "the number of components", int),
}
ALIGN = {
    "mode": Option("MODE", "wasserstein, gromov or fused (default: by what the sides share)"),
    "use_rep": Option("KEY", "align this obsm entry, or X, as it is; needs --mode", sided=True),
    "metric": Option("NAME", "the distance between cells", sided=True, unset="auto"),
    "balance": Option("SHARE", "from 0 (the query keeps its composition) to 1 (both marginals hold)", number),
    "anchors": Option("COLUMN", "a column of the query that labels a few of its cells"),
    "batch_key": Option("COLUMN", "the column of the reference that names its batches"),
    "min_confidence": Option("P", "leave cells under this confidence without a label", float),
    "partitioner": Option("NAME", "kmeans, voronoi, hierarchical or cover"),
    "matcher": Option("NAME", "sinkhorn, exact or sdp"),
    "n_clusters": Option("N", "the number of parts at each level", count),
    "key_added": Option("KEY", "the prefix of all that is written (default: mrec)"),
}
BOTH = {
    "n_jobs": Option("N", "the number of threads (default: all cores)", int),
    "rng": Option("SEED", "the random seed (default: 0)", seed),
}


def build_parser() -> ArgumentParser:
    """The parser of `scmrec align` and `scmrec demo`."""
    parser = ArgumentParser(
        prog="scmrec", description="Align two single-cell data sets, and transfer labels."
    )
    parser.add_argument("--version", action="version", version=f"scmrec {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    align = commands.add_parser(
        "align",
        help="align a query to a reference",
        usage="scmrec align QUERY REFERENCE -o OUT.h5ad [--labels COLUMN] [options]",
        epilog=f"These also come as --query-NAME and --reference-NAME: {', '.join(map(flag, _sided()))}.",
        allow_abbrev=False,
    )
    align.add_argument("query", type=Path, help="the cells to label: an .h5ad file or a Zarr store")
    align.add_argument("reference", type=Path, help="the labelled cells")
    labels = "a column of the reference to transfer; may be repeated"
    align.add_argument("--labels", action="append", metavar="COLUMN", help=labels)
    files = align.add_argument_group("outputs")
    files.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the aligned query (.h5ad)"
    )
    files.add_argument(
        "--reference-output", type=Path, metavar="FILE", help="the reference, with the joint space"
    )
    files.add_argument("--table", type=Path, metavar="FILE", help="each query cell's results (.csv or .tsv)")
    for title, table in {"preparing": PREPARE, "aligning": ALIGN, "running": BOTH}.items():
        _add_options(align.add_argument_group(title), table)
    demo = commands.add_parser("demo", help="label real blood cells that ship with scanpy, and score it")
    for place in (files, demo):
        place.add_argument("--plot", type=Path, metavar="FILE", help="the matching (.png, .pdf or .svg)")
    return parser


def keywords(options: Namespace, table: dict[str, Option]) -> dict[str, Any]:
    """The keyword arguments for those options of `table` that were given."""
    given = vars(options)
    chosen = {name: given[name] for name in table if name in given}
    for name, option in table.items():
        sides = f"query_{name}", f"reference_{name}"
        if option.sided and given.keys() & sides:
            chosen[name] = tuple(given.get(side, chosen.get(name, option.unset)) for side in sides)
    return chosen


def flag(keyword: str) -> str:
    """The option that sets a keyword argument."""
    return "--" + keyword.replace("_", "-")


def in_flags(message: str) -> str:
    """A message of the package, with its keyword arguments spelt as this command's options."""
    names = "|".join([*PREPARE, *ALIGN, *BOTH, "labels"])
    return re.sub(
        rf"(?<![\w'/-])({names})=(?=([\w\"'(-])?)", lambda m: flag(m[1]) + " " * bool(m[2]), message
    )


def _sided() -> list[str]:
    return [name for name, option in (PREPARE | ALIGN).items() if option.sided]


def _add_options(group: Any, table: dict[str, Option]) -> None:
    for name, option in table.items():
        group.add_argument(
            flag(name), type=option.type, metavar=option.metavar, help=option.help, default=SUPPRESS
        )
        for side in ("query", "reference") if option.sided else ():
            group.add_argument(
                flag(f"{side}_{name}"), metavar=option.metavar, help=SUPPRESS, default=SUPPRESS
            )
