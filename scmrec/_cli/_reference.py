"""`scmrec reference`: freeze a reference into a small file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import scmrec
from scmrec._cli._files import staged
from scmrec._cli._options import BOTH, PREPARE, Option, add_options, add_outputs, keywords

_READ = {
    name: PREPARE[name]._replace(sided=False) for name in ("modality", "layer", "gene_symbols", "n_comps")
}
_FREEZE = {
    "batch_key": Option("COLUMN", "the column that names the batches, which are integrated"),
    "use_rep": Option("KEY", "freeze this obsm entry as it is"),
    "max_cells": Option("N", "the most cells to keep (default: 20000)", int),
    "max_values": Option("N", "the most nonzero values to keep, at 8 bytes each (default: 8388608)", int),
}


def declare(commands: Any) -> ArgumentParser:
    """Add the subcommand's parser."""
    parser: ArgumentParser = commands.add_parser(
        "reference",
        help="freeze a reference into a small file to share",
        usage="scmrec reference CELLS --labels COLUMN -o ATLAS.h5ad [options]",
        allow_abbrev=False,
    )
    parser.add_argument("cells", type=Path, help="the labelled cells: .h5ad, Zarr or .h5mu")
    kept = parser.add_argument_group("keeping").add_argument
    kept(
        "--labels", action="append", metavar="COLUMN", help="a column to keep; required, and may be repeated"
    )
    kept("--obsm", action="append", metavar="KEY", help="an entry to keep beside any UMAP; may be repeated")
    kept("--umap", action="store_true", help="make a UMAP of the frozen space if the cells have none")
    add_outputs(parser, ["output"], output="the frozen reference; required")
    for title, table in {"freezing": _FREEZE, "reading": _READ, "running": BOTH}.items():
        add_options(parser, title, table)
    return parser


def run(options: Namespace) -> None:
    """Do what the options say."""
    given = keywords(options, _FREEZE | _READ | BOTH)
    if options.output is None or not options.labels:
        options.parser.error("--labels and -o are required")

    from scmrec._cli._read import file_of, read_cells
    from scmrec._cli._umap import umap_of
    from scmrec._cli._write import write_cells

    with staged(vars(options), [file_of(options.cells)]) as drafts:
        cells, source = read_cells(options.cells, given.get("modality", "auto"), backed=True)
        try:
            atlas = scmrec.pp.mrec_reference(cells, labels=options.labels, obsm=options.obsm, **given)
        finally:
            cells.file.close()
        if options.umap:
            umap_of(atlas, "mrec", given.get("rng", 0))
        write_cells(drafts["output"], atlas)
    print(
        f"{options.output}: {atlas.n_obs:,} of the {cells.n_obs:,} cells of {source}, with {atlas.n_vars:,} "
        f"features, in {options.output.stat().st_size / 1e6:.1f} MB"
    )
