"""The paper's Table 1: accuracy and time with and without recursion, beside the paper's own figures.

    python benchmarks/table1.py [--limit SECONDS] [ROW ...]

Every row has the default options, and its time leaves preprocessing out. A run without recursion is
stopped after `--limit` seconds; 0 skips those runs. HEMA and BRAIN cannot be had, so their rows are
stand-ins: other data of the same kind, whose figures do not compare with the paper's.
"""

import argparse
import multiprocessing
import warnings
from functools import partial

import numpy as np
from common import data_folder, label_scores, load_pair, print_table, timed

import scmrec
from scmrec import metrics

# Accuracy in percent and seconds, each with and without recursion.
PAPER = {
    "Synth": (100, 100, 14.1, 505.8),
    "Synth+": (100, 100, 126.7, 14_325.6),
    "PBMC": (89.9, 89.5, 29.1, 77.3),
    "HEMA": (84.9, 79.5, 20.5, 119.0),
    "BDTNP": (99.2, 99.1, 73.2, 508.5),
    "BRAIN": (59.6, 58.6, 125.1, 15_580.5),
}


def synth(n_cells, mode):
    query, reference = scmrec.datasets.three_gaussians(n_cells)
    truth, labels = (side.obs["cell_type"].to_numpy() for side in (query, reference))
    solve = partial(scmrec.match, query.X, reference.X, mode=mode)
    note = f"three Gaussians, {mode.title()} mode"
    return note, solve, lambda matching: metrics.label_accuracy(labels[matching.mapping], truth)


def transfer(query, reference, **options):
    scmrec.tl.mrec_align(query, reference, labels="cell_type", **options)
    return query.obs["mrec_cell_type"]


def labelled(name, note="", genes=None):
    query, reference, truth = load_pair(name)
    scmrec.pp.mrec_prepare(query, reference, genes=genes and data_folder() / "annotation" / genes)
    score = partial(label_scores, truth["cell_type"], reference_labels=reference.obs["cell_type"])
    return note + name.split("/")[1], partial(transfer, query, reference), lambda given: score(given)[0]


def bdtnp():
    query, reference, truth = load_pair("modalities/bdtnp")
    places = np.asarray(reference.X)
    true_places = places[reference.obs.set_index("pair_id").index.get_indexer(truth["pair_id"])]
    chance = metrics.error_curve_area(np.random.default_rng(0).permutation(places), true_places)
    solve = partial(scmrec.match, query.X, places, mode="gromov", metric="auto")
    note = f"bdtnp, area under the error curve (shuffled: {100 * chance:.1f})"
    return note, solve, lambda matching: metrics.error_curve_area(places[matching.mapping], true_places)


CASES = {
    "Synth": [partial(synth, 6000, mode) for mode in ("wasserstein", "gromov")],
    "Synth+": [partial(synth, 60_000, mode) for mode in ("wasserstein", "gromov")],
    "PBMC": [partial(labelled, "batches/pbmc_kang_donors")],
    "HEMA": [partial(labelled, "batches/myeloid_paul_batches", "stand-in: ")],
    "BDTNP": [bdtnp],
    "BRAIN": [partial(labelled, "modalities/snare_cortex", "stand-in: ", "genes_mm10.tsv.gz")],
}


def without_recursion(solve):
    warnings.simplefilter("ignore", scmrec.AlignmentWarning)
    return timed(partial(solve, recursive=False))


def load_kernels():
    points = np.random.default_rng(0).normal(size=(40, 2))
    scmrec.match(points, points, mode="gromov", recursive=False)


def baseline(solve, score, limit):
    """Accuracy and seconds without recursion, in a process that can be stopped."""
    if not limit:
        return "not run", "not run"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(load_kernels)
        try:
            result, seconds = pool.apply_async(without_recursion, (solve,)).get(limit)
        except multiprocessing.TimeoutError:
            return "stopped", f"over {limit:g}"
        except MemoryError:
            return "does not fit", "does not fit"
    return f"{100 * score(result):.1f}", f"{seconds:.2f}"


def row(name, case, limit):
    note, solve, score = case()
    solve()
    runs = [timed(partial(solve, rng=seed)) for seed in range(3)]
    accuracies = [100 * score(result) for result, _ in runs]
    spread = f"{np.mean(accuracies):.1f} ({min(accuracies):.1f} to {max(accuracies):.1f})"
    direct, paper = baseline(solve, score, limit), PAPER[name]
    return {
        "row": name,
        "data": note,
        "accuracy, % (range of 3 seeds)": spread,
        "no recursion": direct[0],
        "paper (no recursion)": f"{paper[0]} ({paper[1]})",
        "seconds": np.median([seconds for _, seconds in runs]),
        "seconds, no recursion": direct[1],
        "paper's seconds (no recursion)": f"{paper[2]} ({paper[3]:,})",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(CASES), metavar="ROW", help=", ".join(CASES))
    parser.add_argument("--limit", type=float, default=60, metavar="SECONDS")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", scmrec.AlignmentWarning)
    print_table([row(name, case, arguments.limit) for name in arguments.rows for case in CASES[name]])
