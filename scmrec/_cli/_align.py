"""`scmrec align`: prepare and align two files, and write what was asked for."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import scmrec
from scmrec._cli._files import staged
from scmrec._cli._options import (
    ALIGN,
    BOTH,
    OUTPUTS,
    PREPARE,
    add_options,
    add_outputs,
    add_strict,
    check_use_rep,
    flag,
    keywords,
    named_outputs,
)

if TYPE_CHECKING:
    from anndata import AnnData


def declare(commands: Any) -> ArgumentParser:
    """Add the subcommand's parser."""
    parser: ArgumentParser = commands.add_parser(
        "align",
        help="align a query to a reference",
        usage="scmrec align QUERY [QUERY ...] REFERENCE --labels COLUMN [-o OUT.h5ad] [options]",
        allow_abbrev=False,
    )
    formats = ".h5ad, Zarr, .h5mu, or 10x's .h5 or matrix folder"
    parser.add_argument(
        "query", type=Path, nargs="+", help=f"the cells to label, a file for each sample: {formats}"
    )
    parser.add_argument("reference", type=Path, help="the labelled cells, whole or frozen")
    add_strict(parser)
    carried = parser.add_argument_group("transferring").add_argument
    carried("--labels", action="append", metavar="COLUMN", help="a column of the reference; may be repeated")
    carried("--probabilities", action="store_true", help="also each label's probability")
    carried(
        "--impute",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        metavar="GENES",
        help="the normalised expression of these genes of the reference, as in CD3D,MS4A1",
    )
    carried(
        "--umap", action="store_true", help="places on the reference's UMAP, which is made if it has none"
    )
    add_outputs(parser, OUTPUTS)
    for title, table in {"preparing": PREPARE, "aligning": ALIGN, "running": BOTH}.items():
        add_options(parser, title, table)
    return parser


def run(options: Namespace) -> None:
    """Do what the options say."""
    written = named_outputs(options)
    preparing, aligning, both = (keywords(options, table) for table in (PREPARE, ALIGN, BOTH))
    _check_combination(options, preparing, aligning)

    from scmrec import _store as store
    from scmrec._cli._read import file_of, read_pair
    from scmrec._cli._samples import join_samples
    from scmrec._cli._summary import summarise
    from scmrec._cli._umap import umap_of
    from scmrec._cli._write import write_outputs

    tables = [preparing[name] for name in ("genes", "links") if name in preparing]
    labels, key = options.labels or [], aligning.get("key_added", "mrec")
    with staged(vars(options), [*map(file_of, [*options.query, options.reference]), *tables]) as drafts:
        samples, reference, sources = read_pair(options.query, options.reference, preparing)
        _check_names(reference, labels, options.impute)
        prepares, query = bool(preparing) or "use_rep" not in aligning, samples[0]
        if len(samples) > 1:
            query = join_samples(samples, options.query, preparing if prepares else None, key)
            given = aligning.get("batch_key")
            own, other = given if isinstance(given, tuple) else (None, given)
            aligning["batch_key"] = own or store.label_key(key, "sample"), other
        del samples
        if prepares:
            scmrec.pp.mrec_prepare(query, reference, key_added=key, **preparing, **both)
        scmrec.tl.mrec_align(
            query, reference, labels=labels, probabilities=options.probabilities, **aligning, **both
        )
        summary = summarise(query, reference, sources, key)
        if options.umap or options.impute:
            entry = umap_of(reference, key, both.get("rng", 0)) if options.umap else None
            scmrec.tl.mrec_transfer(query, reference, obsm=entry, var_names=options.impute, key=key, **both)
        write_outputs(drafts, query, reference, summary)
    print(f"{written}: {summary.as_text()}")


def _check_combination(options: Namespace, preparing: dict[str, Any], aligning: dict[str, Any]) -> None:
    if "use_rep" in aligning and preparing and aligning.get("mode") != "fused":
        unused = flag(next(iter(preparing)))
        raise ValueError(
            f"--use-rep aligns coordinates as they are, so {unused} would do nothing. Give one of them."
        )
    check_use_rep(aligning)
    if options.probabilities and not options.labels:
        raise ValueError("--probabilities are those of labels. Name the reference's column with --labels.")
    if options.composition and not options.labels:
        raise ValueError("--composition counts labels. Name the reference's column with --labels.")


def _check_names(reference: "AnnData", labels: list[str], genes: list[str] | None) -> None:
    """Refuse a misspelt name before the work."""
    from scmrec import _store as store
    from scmrec._read import read_column
    from scmrec.features import find_features

    cure = "" if len(reference.obs.columns) else "The labelled cells go second, as .h5ad, Zarr or .h5mu."
    for column in labels:
        read_column(reference, "reference", column, cure)
    if genes and reference.X is not None:
        find_features(store.read_input(reference, "reference", None), genes)
