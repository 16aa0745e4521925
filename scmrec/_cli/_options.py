"""The command's options. Each is named after the keyword that it sets, and keeps that keyword's default."""

import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

SIDES = ("query", "reference")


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
    "layer": Option("NAME", "the layer with the counts (default: X, or .raw if X is scaled)", sided=True),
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
    "batch_key": Option("COLUMN", "the column of the reference that names its batches", sided=True),
    "min_confidence": Option("P", "leave cells under this confidence without a label", float),
    "partitioner": Option("NAME", "kmeans, voronoi, hierarchical or cover"),
    "matcher": Option("NAME", "sinkhorn, exact or sdp"),
    "n_clusters": Option("N", "the number of parts at each level", count),
    "key_added": Option("KEY", "the prefix of all that is written (default: mrec)"),
}
BOTH = {
    "n_jobs": Option("N", "the number of threads; -2 leaves one core free (default: all)", int),
    "rng": Option("SEED", "the random seed (default: 0)", seed),
}


#: Each file that a subcommand may write: the suffixes that it takes, and its help.
OUTPUTS = {
    "output": ((".h5ad",), "the query with all results"),
    "reference_output": ((".h5ad",), "the reference, with the joint space"),
    "table": ((".csv", ".tsv"), "each query cell's results"),
    "composition": ((".csv", ".tsv"), "each sample's share of each label"),
    "plot": ((".png", ".pdf", ".svg", ".jpg", ".jpeg"), "the matching"),
    "report": ((".html",), "one page with the plots and a verdict"),
}


def add_options(parser: ArgumentParser, title: str, table: dict[str, Option]) -> None:
    """A group of options that `keywords` reads back."""
    sided = ", ".join(flag(name) for name, option in table.items() if option.sided)
    note = f"Also as --query-NAME and --reference-NAME: {sided}." if sided else None
    group = parser.add_argument_group(title, note)
    for name, option in table.items():
        texts = {name: option.help} | {f"{side}_{name}": SUPPRESS for side in SIDES if option.sided}
        for keyword, text in texts.items():
            group.add_argument(
                flag(keyword), type=option.type, metavar=option.metavar, help=text, default=SUPPRESS
            )


def add_strict(parser: ArgumentParser) -> None:
    """The option that turns a doubt into an error."""
    parser.add_argument("--strict", action="store_true", help="on any doubt, write nothing and exit with 3")


def add_outputs(parser: ArgumentParser, names: Iterable[str], **helps: str) -> None:
    """Options for some of `OUTPUTS`, which `staged` reads back. `helps` replace their usual help."""
    group = parser.add_argument_group("outputs")
    for name in names:
        suffixes, text = OUTPUTS[name][0], helps.get(name, OUTPUTS[name][1])
        flags = ["-o", flag(name)] if name == "output" else [flag(name)]
        group.add_argument(*flags, type=Path, metavar="FILE", help=f"{text} ({', '.join(suffixes)})")


def named_outputs(options: Namespace) -> str:
    """The files to write, as text. To name none is an error of usage."""
    if not (paths := [str(path) for name in OUTPUTS if (path := getattr(options, name, None))]):
        options.parser.error("name at least one output: -o, --table, --report or --plot")
    return ", ".join(paths)


def check_use_rep(given: dict[str, Any]) -> None:
    """Refuse coordinates for one side alone."""
    if isinstance(given.get("use_rep"), tuple) and None in given["use_rep"]:
        raise ValueError("--query-use-rep and --reference-use-rep go together. Give both, or --use-rep.")


def keywords(options: Namespace, table: dict[str, Option]) -> dict[str, Any]:
    """The keyword arguments for those options of `table` that were given."""
    given = vars(options)
    chosen = {name: given[name] for name in table if name in given}
    for name, option in table.items():
        sides = [f"{side}_{name}" for side in SIDES]
        if option.sided and given.keys() & sides:
            chosen[name] = tuple(given.get(side, chosen.get(name, option.unset)) for side in sides)
    return chosen


def flag(keyword: str) -> str:
    """The option that sets a keyword argument."""
    return "--" + keyword.replace("_", "-")


def in_flags(message: str) -> str:
    """A message of the package, with its keyword arguments spelt as this command's options."""
    names = "|".join(
        [*PREPARE, *ALIGN, *BOTH, "labels", "max_cells", "max_values", "spatial_key", "transform", "mirror"]
    )
    return re.sub(
        rf"(?<![\w'/-])({names})=(?=([\w\"'(-])?)", lambda m: flag(m[1]) + " " * bool(m[2]), message
    )
