"""`scmrec register`: lay one tissue slice on another, and write what was asked for."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import scmrec
from scmrec._cli._files import staged
from scmrec._cli._options import (
    ALIGN,
    BOTH,
    OUTPUTS,
    PREPARE,
    Option,
    add_options,
    add_outputs,
    add_strict,
    check_use_rep,
    keywords,
    named_outputs,
)

if TYPE_CHECKING:
    from anndata import AnnData

    from scmrec._cli._summary import Summary


def answer(text: str) -> bool | str:
    return {"true": True, "false": False}.get(text.lower(), text)


_READ = {name: PREPARE[name] for name in ("modality", "layer", "gene_symbols")} | {
    "use_rep": Option("KEY", "compare this obsm entry, or X, as it is", sided=True),
    "spatial_key": Option(
        "KEY", "the obsm entry with positions (default: spatial)", sided=True, unset="spatial"
    ),
}
_REGISTER = {
    "transform": Option("KIND", "rigid, similarity (also a scale) or smooth (also a warp); default: rigid"),
    "mirror": Option("ANSWER", "true or false, if you know whether the query is a mirror image", answer),
    "alpha": Option(
        "SHARE", "the weight of position against expression in the coupling (default: 0.5)", float
    ),
} | {name: ALIGN[name] for name in ("min_confidence", "key_added")}


def declare(commands: Any) -> ArgumentParser:
    """Add the subcommand's parser."""
    parser: ArgumentParser = commands.add_parser(
        "register",
        help="lay one tissue slice on another",
        usage="scmrec register QUERY REFERENCE [-o OUT.h5ad] [--plot OUT.png] [options]",
        allow_abbrev=False,
    )
    parser.add_argument("query", type=Path, help="the slice to move, with positions: .h5ad, Zarr or .h5mu")
    parser.add_argument("reference", type=Path, help="the slice whose frame is kept")
    add_strict(parser)
    carried = parser.add_argument_group("transferring").add_argument
    carried("--labels", action="append", metavar="COLUMN", help="a column of the reference; may be repeated")
    add_outputs(parser, (name for name in OUTPUTS if name != "composition"))
    for title, table in {"reading": _READ, "registering": _REGISTER, "running": BOTH}.items():
        add_options(parser, title, table)
    return parser


def run(options: Namespace) -> None:
    """Do what the options say."""
    written = named_outputs(options)
    given = keywords(options, _READ | _REGISTER | BOTH)
    check_use_rep(given)

    from scmrec._cli._read import file_of, read_pair
    from scmrec._cli._write import write_outputs

    with staged(vars(options), [file_of(options.query), file_of(options.reference)]) as drafts:
        (query,), reference, sources = read_pair([options.query], options.reference, given)
        scmrec.tl.mrec_register(query, reference, labels=options.labels, **given)
        summary = _summarise(query, reference, sources, given.get("key_added", "mrec"))
        write_outputs(drafts, query, reference, summary)
    print(f"{written}: {summary.as_text()}")


def _summarise(query: "AnnData", reference: "AnnData", sources: tuple[str, str], key: str) -> "Summary":
    """The summary of the cells in the overlap: that others have no match is no fault."""
    from scmrec import _store as store
    from scmrec._cli._summary import DOUBTFUL, summarise

    inside = query.obs[store.label_key(key, "agreement")].to_numpy() >= DOUBTFUL
    with store.quietly():
        counted = query[inside] if inside.any() else query
    summary, record = summarise(counted, reference, sources, key), store.read_registration(query, key)
    notes, mirrored = record["notes"], "mirrored" if record["notes"]["mirrored"] else "not mirrored"
    facts = {
        "query": sources[0],
        "reference": sources[1],
        "transform": f"{record['params']['transform']}, {mirrored}, scale {notes['scale']:.4g}",
        "overlap": f"{inside.sum():,} cells ({inside.mean():.0%})"
        + ", which are counted below" * bool(inside.any()),
    }
    headline = f"{query.n_obs:,} cells registered to {reference.n_obs:,}, evidence {notes['evidence']:.2f}"
    return replace(summary, headline=headline, facts=facts)
