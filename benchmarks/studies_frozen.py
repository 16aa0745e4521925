"""A frozen reference, saved and read back, beside the whole one.

python benchmarks/studies_frozen.py [accuracy] [apart] [speed]

`speed` needs no data, and about 9 GB of memory.
"""

import argparse
import statistics
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import accuracy_cases
import anndata
import numpy as np
import pandas as pd
from common import label_scores, print_table, timed
from studies_cases import blood, scores

import scmrec

SMALL = 2000


def frozen(reference, **options):
    """The frozen reference as it is read from its file, and that file's MB."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "atlas.h5ad")
        scmrec.pp.mrec_reference(reference, labels="cell_type", **options).write_h5ad(path)
        return anndata.read_h5ad(path), path.stat().st_size / 1e6


def mapped(query, reference, **options):
    given = anndata.AnnData(query.X, query.obs[[]], query.var)
    scmrec.pp.mrec_prepare(given, reference, **options)
    scmrec.tl.mrec_align(given, reference, labels="cell_type")
    return given


def accuracies(query, reference, options):
    reference = anndata.AnnData(reference.X, reference.obs[["cell_type"]].copy(), reference.var)
    references = {
        "live": reference,
        "frozen": frozen(reference)[0],
        f"{SMALL:,} cells": frozen(reference, max_cells=SMALL)[0],
    }
    truth, known = query.obs["cell_type"], reference.obs["cell_type"]
    return {"reference cells": reference.n_obs} | {
        name: label_scores(truth, mapped(query, each, **options).obs["mrec_cell_type"], known)[0]
        for name, each in references.items()
    }


def score_pairs(_):
    """Every pair that features link, in both directions."""
    cases = [
        case for case in accuracy_cases.all_cases(True) if case.kind in ("pair", "pair across modalities")
    ]
    rows = pd.DataFrame(
        [{"kind": case.kind, "pair": case.pair} | accuracies(*case.build(None)) for case in cases]
    )
    print_table(rows.to_dict("records"))
    losses = rows.iloc[:, -2:].rsub(rows["live"], axis=0).groupby(rows["kind"])
    means = rows.groupby("kind")["live"].agg(pairs="size", live="mean")
    table = means.join(losses.mean().add_prefix("mean loss, ")).join(losses.max().add_prefix("worst, "))
    print_table(table.reset_index().to_dict("records"))


def map_apart(_):
    """Resting and stimulated blood, each mapped by itself and then concatenated."""
    query, reference, truth = blood(None)
    samples, rows = [query[query.obs["batch"] == name].copy() for name in ("resting", "stimulated")], []
    for name, target in {"whole": reference, "frozen": frozen(reference)[0]}.items():
        for step in (1, 3):
            spaces = [
                mapped(each, target).obsm["X_mrec"] for each in (samples[0], samples[1][:, ::step].copy())
            ]
            mixing, purity = scores(truth, np.vstack(spaces))
            rows.append(
                {"reference": name, "stimulated genes": f"1/{step}", "mixing": mixing, "purity": purity}
            )
    print_table(rows)


def time_mapping(options):
    """From the counts of 10,000 simulated cells with 20,000 genes to their labels."""
    query, reference = scmrec.datasets.simulated_rna(
        10_000, options.cells, n_genes=20_000, n_types=30, depth=options.depth
    )
    (atlas, size), freezing = timed(lambda whole=reference: frozen(whole))
    del reference
    right = np.mean(mapped(query, atlas).obs["mrec_cell_type"] == query.obs["cell_type"])
    start = time.process_time()
    seconds = statistics.median(timed(lambda: mapped(query, atlas))[1] for _ in range(5))
    row = {"cells": options.cells, "counts a cell": options.depth, "kept": atlas.n_obs, "file, MB": size}
    row |= {"freezing, s": freezing, "mapping, warm s": seconds, "CPU s": (time.process_time() - start) / 5}
    print_table([row | {"right": right}])


SECTIONS = {"accuracy": score_pairs, "apart": map_apart, "speed": time_mapping}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", default=["accuracy"], help=", ".join(SECTIONS))
    parser.add_argument("--cells", type=int, default=1_000_000, help="the reference's, for speed")
    parser.add_argument("--depth", type=int, default=1000, help="a cell's counts, for speed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", scmrec.AlignmentWarning)
    for section in arguments.sections:
        SECTIONS[section](arguments)
