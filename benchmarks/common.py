"""What the benchmarks share: the data, the scores and the tables."""

import os
import runpy
import sys
import time
from pathlib import Path

import numpy as np

#: Starts a line of figures in the output of a timed process.
MARK = "figures: "


def data_folder():
    """The folder of real data, from SCMREC_DATA."""
    if not os.environ.get("SCMREC_DATA"):
        sys.exit("Set SCMREC_DATA to the folder that holds batches/, modalities/ and single/.")
    return Path(os.environ["SCMREC_DATA"]).resolve()


def load_pair(name):
    """`(query, reference, the query's true obs)` of a pair such as "batches/cellbench_lines".

    The query's columns and both sides' notes are removed, since they give the answer away.
    """
    import anndata

    query, reference = (anndata.read_h5ad(data_folder() / name / f"{s}.h5ad") for s in ("query", "reference"))
    truth = query.obs.copy()
    query.obs = query.obs[[]]
    query.uns, reference.uns = {}, {}
    return query, reference, truth


def brain_like(*args, **kwargs):
    """`(x, x_types, y, y_types)` from the generator that lies beside the data folder."""
    return runpy.run_path(str(data_folder().parent / "brain_like.py"))["brain_like"](*args, **kwargs)


def label_scores(truth, predicted, reference_labels):
    """`(accuracy, macro F1)` over the query cells whose type the reference has. Unassigned is wrong."""
    truth, predicted, known = (
        np.asarray(v, object).astype(str) for v in (truth, predicted, reference_labels)
    )
    scored = np.isin(truth, known)
    truth, predicted = truth[scored], predicted[scored]
    f1 = [
        2 * np.sum((truth == t) & (predicted == t)) / (np.sum(truth == t) + np.sum(predicted == t))
        for t in np.unique(truth)
    ]
    return float(np.mean(truth == predicted)), float(np.mean(f1))


def calibration_error(right, confidence):
    """The expected calibration error over ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def timed(function):
    """`(result, seconds of wall time)` of one call."""
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def markdown_table(rows):
    """A list of dicts as a Markdown table."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns), *([row.get(column, "") for column in columns] for row in rows)]
    texts = ((f"{c:.3f}" if isinstance(c, float | np.floating) else str(c) for c in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in texts)


def print_table(rows):
    """Print a list of dicts as a Markdown table."""
    print(f"\n{markdown_table(rows)}", flush=True)
