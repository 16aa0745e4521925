"""What each subcommand does."""

import warnings
from argparse import Namespace
from pathlib import Path

import anndata
from anndata import AnnData

from scmrec import _store as store
from scmrec import datasets, metrics, pl, pp, tl
from scmrec._cli._files import staged
from scmrec._cli._parser import ALIGN, BOTH, PREPARE, flag, keywords
from scmrec.tl._columns import read_column


def align(options: Namespace) -> None:
    """Prepare and align two files."""
    preparing, aligning, both = (keywords(options, table) for table in (PREPARE, ALIGN, BOTH))
    if "use_rep" in aligning and preparing and aligning.get("mode") != "fused":
        unused = flag(next(iter(preparing)))
        raise ValueError(
            f"--use-rep aligns coordinates as they are, so {unused} would do nothing. Give one of them."
        )
    if isinstance(aligning.get("use_rep"), tuple) and None in aligning["use_rep"]:
        raise ValueError("--query-use-rep and --reference-use-rep go together. Give both, or --use-rep.")
    tables = [preparing[name] for name in ("genes", "links") if name in preparing]
    labels, key = options.labels or [], aligning.get("key_added", "mrec")
    with staged(vars(options), [options.query, options.reference, *tables]) as drafts:
        query, reference = _read(options.query), _read(options.reference)
        for column in labels:
            read_column(reference, "reference", column)
        if preparing or "use_rep" not in aligning:
            pp.mrec_prepare(query, reference, key_added=key, **preparing, **both)
        tl.mrec_align(query, reference, labels=labels, **aligning, **both)
        _write(drafts, query, reference, labels[0] if labels else None, key)
    distortion = store.read_result(query, key)["distortion"]
    print(
        f"{options.output}: {query.n_obs:,} cells aligned to {reference.n_obs:,}, distortion {distortion:.3g}"
    )


def demo(options: Namespace) -> None:
    """Run the three lines on real cells whose labels are known, and score the result."""
    with staged(vars(options), []) as drafts:
        query, reference = datasets.pbmc()
        truth = query.obs.pop("cell_type")
        pp.mrec_prepare(query, reference)
        tl.mrec_align(query, reference, labels="cell_type")
        _write(drafts, query, reference, "cell_type", "mrec")
    given, certainty = query.obs["mrec_cell_type"], query.obs["mrec_cell_type_confidence"]
    print(f"Labelled {query.n_obs} blood cells from {reference.n_obs} others (scanpy's pbmc68k_reduced).\n")
    print(f"{'transferred label':<30}{'cells':>6}{'right':>7}{'confidence':>12}")
    for name in [*given.cat.remove_unused_categories().cat.categories, None]:
        cells = (given == name) | (name is None)
        right = metrics.label_accuracy(given[cells], truth[cells])
        print(f"{name or 'all':<30}{cells.sum():>6}{right:>7.0%}{certainty[cells].mean():>12.0%}")
    print("\nOn your own files: scmrec align QUERY.h5ad REFERENCE.h5ad --labels cell_type -o OUT.h5ad")


def _read(path: Path) -> AnnData:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", anndata.OldFormatWarning)
            return anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
    except Exception as error:  # A damaged or foreign file fails in many ways.
        raise ValueError(
            f"{path} cannot be read as an .h5ad file or an AnnData Zarr store: {error}"
        ) from error


def _write(drafts: dict[str, Path], query: AnnData, reference: AnnData, color: str | None, key: str) -> None:
    if table := drafts.get("table"):
        columns = list(store.read_result(query, key)["written"]["obs"])
        query.obs[columns].to_csv(table, sep="\t" if table.suffix == ".tsv" else ",", index_label="cell")
    if plot := drafts.get("plot"):
        from matplotlib.figure import Figure

        # A figure of its own needs no display. The tight box then grows to hold the legend.
        figure = Figure(figsize=(11, 5.5))
        pl.mrec_matching(query, reference, color=color, key=key, ax=figure.subplots(), show=False)
        figure.savefig(plot, dpi=150, bbox_inches="tight")
    # Text that a file held as nullable strings must be allowed back into one.
    with anndata.settings.override(allow_write_nullable_strings=True):
        for option, adata in (("output", query), ("reference_output", reference)):
            if option in drafts:
                adata.write_h5ad(drafts[option])
