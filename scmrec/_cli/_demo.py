"""`scmrec demo`: the three lines on real cells whose labels are known, and their score."""

from argparse import ArgumentParser, Namespace
from typing import Any

import scmrec
from scmrec._cli._files import staged
from scmrec._cli._options import add_outputs

_SOURCE = "scanpy's pbmc68k_reduced"


def declare(commands: Any) -> ArgumentParser:
    """Add the subcommand's parser."""
    parser: ArgumentParser = commands.add_parser(
        "demo", help="label real blood cells that ship with scanpy, and score it"
    )
    add_outputs(parser, ["plot", "report"])
    return parser


def run(options: Namespace) -> None:
    """Do what the options say."""
    from scmrec._cli._summary import summarise
    from scmrec._cli._write import write_outputs

    with staged(vars(options), []) as drafts:
        query, reference = scmrec.datasets.pbmc()
        truth = query.obs.pop("cell_type")
        scmrec.pp.mrec_prepare(query, reference)
        scmrec.tl.mrec_align(query, reference, labels="cell_type")
        write_outputs(drafts, query, reference, summarise(query, reference, (_SOURCE, _SOURCE), "mrec"))
    given, certainty = query.obs["mrec_cell_type"], query.obs["mrec_cell_type_confidence"]
    print(f"Labelled {query.n_obs} blood cells from {reference.n_obs} others ({_SOURCE}).\n")
    print(f"{'transferred label':<30}{'cells':>6}{'right':>7}{'confidence':>12}")
    for name in [*given.cat.remove_unused_categories().cat.categories, None]:
        cells = (given == name) | (name is None)
        right = scmrec.metrics.label_accuracy(given[cells], truth[cells])
        print(f"{name or 'all':<30}{cells.sum():>6}{right:>7.0%}{certainty[cells].mean():>12.0%}")
    print(
        "\nOn your own files: scmrec align QUERY REFERENCE --labels cell_type -o OUT.h5ad --report OUT.html"
    )
