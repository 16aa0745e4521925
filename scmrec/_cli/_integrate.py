"""`scmrec integrate`: put the batches of one file into one space."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import scmrec
from scmrec._cli._files import staged
from scmrec._cli._options import ALIGN, BOTH, PREPARE, Option, add_options, add_outputs, add_strict, keywords

_READ = {name: PREPARE[name]._replace(sided=False) for name in ("modality", "layer", "n_comps")} | {
    "use_rep": Option("KEY", "integrate this obsm entry, or X, as it is")
}
_INTEGRATE = {
    "batch_key": Option("COLUMN", "the column that names each cell's batch (required)"),
    "labels": Option("COLUMN", "a column of cell types, which may be missing for some cells"),
    "key_added": ALIGN["key_added"],
}


def declare(commands: Any) -> ArgumentParser:
    """Add the subcommand's parser."""
    parser: ArgumentParser = commands.add_parser(
        "integrate",
        help="put the batches of a study into one space",
        usage="scmrec integrate CELLS --batch-key COLUMN -o OUT.h5ad [options]",
        allow_abbrev=False,
    )
    parser.add_argument("cells", type=Path, help="the cells of all batches: .h5ad, Zarr or .h5mu")
    add_strict(parser)
    add_outputs(parser, ["output"], output="the cells, with the integrated space; required")
    for title, table in {"integrating": _INTEGRATE, "reading": _READ, "running": BOTH}.items():
        add_options(parser, title, table)
    return parser


def run(options: Namespace) -> None:
    """Do what the options say."""
    given = keywords(options, _INTEGRATE | _READ | BOTH)
    if options.output is None or "batch_key" not in given:
        options.parser.error("--batch-key and -o are required")

    from scmrec import _store as store
    from scmrec._cli._read import file_of, read_cells
    from scmrec._cli._write import write_cells

    with staged(vars(options), [file_of(options.cells)]) as drafts:
        cells, source = read_cells(options.cells, given.get("modality", "auto"))
        scmrec.pp.mrec_integrate(cells, **given)
        write_cells(drafts["output"], cells)
    n_batches, key = cells.obs[given["batch_key"]].nunique(), store.joint_key(given.get("key_added", "mrec"))
    print(
        f"{options.output}: {cells.n_obs:,} cells of {source}, from {n_batches:,} batches, in obsm[{key!r}]"
    )
