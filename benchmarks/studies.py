"""Integration of whole studies, beside Harmony.

    python benchmarks/studies.py [scores] [cases] [rounds] [mechanisms] [samples] [scib] [speed]

Harmony is scanpy's (1.13 or newer) and harmonypy, each where it is installed. `speed` needs no data.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
from common import label_scores, print_table, timed
from mechanisms import changed
from studies_cases import blood, cases, components, harmonies, integrated, scores, simulated, studies
from studies_scib import print_scib

import scmrec

ROUNDS = (2, 3, 4, 6)
#: For each mechanism, the share of cells with a label in its trial, and the setting that switches it off.
MECHANISMS = {
    "common shift": (0, "models.batch._study._common_shift", lambda _, cells: 0 * cells[0]),
    "rounds by cluster": (0, "models.batch._study._ROUNDS", 0),
    "LDA": (0, "models.batch._study._discriminant_space", lambda clusters: np.eye(len(clusters.covariance))),
    "rounds by label": (1, "models.batch._study._LABEL_ROUNDS", 0),
    "overlap of labels": (1, "models.batch._consensus._OVERLAP_POWER", 0),
}


def text(pairs):
    """The mean mixing and purity. Where no type is in two batches there is no mixing."""
    mixing, purity = np.reshape(pairs, (-1, 2)).T
    mixed = "-" if np.isnan(mixing).all() else f"{np.nanmean(mixing):.3f}"
    return f"{mixed} / {purity.mean():.3f}"


def methods(seeds):
    """For each column of a table, the scores of a study under each seed."""

    def ours(share):
        return lambda cells: [scores(cells, integrated(cells, share, seed)) for seed in range(seeds)]

    def peer(run):
        return lambda cells: [scores(cells, run(components(cells), cells.obs["batch"].to_numpy()))]

    peers = {name: peer(run) for name, run in {"uncorrected": lambda x, _: x, **harmonies()}.items()}
    return peers | {"scmrec": ours(0), "10% labelled": ours(0.1), "all labelled": ours(1)}


def score_studies(options):
    found = {
        name: {column: run(cells) for column, run in methods(options.seeds).items()}
        for name, cells in studies().items()
    }
    rows = [{"study": name} | {column: text(own[column]) for column in own} for name, own in found.items()]
    mean = {column: text([own[column] for own in found.values()]) for column in methods(0)}
    print_table([*rows, {"study": "mean"} | mean])


def score_cases(options):
    print_table(
        [
            {"case": f"{name} ({len(group)})"}
            | {column: text([run(cells) for cells in group]) for column, run in methods(1).items()}
            for name, group in cases().items()
        ]
    )


def choose_rounds(options):
    """Each study under the number of rounds that is best, in mixing plus purity, on the other studies."""
    every, found = studies(), []
    for n_rounds in ROUNDS:
        with changed([], [f"models.batch._study._ROUNDS={n_rounds}"]):
            found.append([scores(cells, integrated(cells)) for cells in every.values()])
    totals = np.sum(found, axis=2)
    best = (totals.sum(axis=1, keepdims=True) - totals).argmax(axis=0)
    left_out = [found[choice][study] for study, choice in enumerate(best)]
    rows = [{"rounds": n, "mean": text(own)} for n, own in zip(ROUNDS, found, strict=True)]
    print_table([*rows, {"rounds": f"left out: {[ROUNDS[i] for i in best]}", "mean": text(left_out)}])


def switch_off(options):
    groups = {"studies": list(studies().values()), **cases()}

    def row(share):
        return {
            name: text([scores(cells, integrated(cells, share)) for cells in group])
            for name, group in groups.items()
        }

    rows = [{"without": "nothing", "labelled": share} | row(share) for share in (0, 1)]
    for name, (share, target, value) in MECHANISMS.items():
        with mock.patch(f"scmrec.{target}", value):
            rows.append({"without": name, "labelled": share} | row(share))
    print_table(rows)


def map_samples(options):
    """Resting and stimulated blood as one query, with and without its column of samples."""
    rows = []
    for n_stimulated in (None, 300, 100, 20):
        query, reference, truth = blood(n_stimulated)
        scmrec.pp.mrec_prepare(query, reference)
        for key in (None, "batch"):
            scmrec.tl.mrec_align(query, reference, labels="cell_type", batch_key=(key, None))
            row = {"stimulated cells": n_stimulated or "all", "batch_key": key}
            known = query.obs[truth.obs["cell_type"].isin(reference.obs["cell_type"])]
            for name, own in known.groupby("batch", observed=True):
                types = truth.obs["cell_type"][own.index]
                right = label_scores(types, own["mrec_cell_type"], reference.obs["cell_type"])[0]
                row[name] = f"{right:.3f} at {own['mrec_cell_type_confidence'].mean():.3f}"
            rows.append(row | {"mixing": scores(truth, query.obsm["X_mrec"])[0]})
    print_table(rows)


def time_one(method, n_cells, n_batches):
    """Wall and CPU seconds of a warm call, and the peak memory of its process."""

    def run(cells):
        if method == "scmrec":
            return scmrec.pp.mrec_integrate(cells, batch_key="batch", use_rep="X_pca")
        return harmonies()[method](cells.obsm["X_pca"], cells.obs["batch"].to_numpy())

    run(simulated(1000, 2))
    cells, start = simulated(n_cells, n_batches), time.process_time()
    seconds = timed(lambda: run(cells))[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"seconds": seconds, "CPU seconds": time.process_time() - start, "peak MB": peak}


def time_all(options):
    rows = []
    for n_cells in options.cells:
        for n_batches in options.batches:
            for method in options.methods or ["scmrec", *harmonies()]:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    measured = fresh.submit(time_one, method, n_cells, n_batches).result()
                rows.append({"cells": n_cells, "batches": n_batches, "method": method} | measured)
    print_table(rows)


SECTIONS = {
    "scores": score_studies,
    "cases": score_cases,
    "rounds": choose_rounds,
    "mechanisms": switch_off,
    "samples": map_samples,
    "scib": print_scib,
    "speed": time_all,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", default=["scores"], help=", ".join(SECTIONS))
    parser.add_argument("--seeds", type=int, default=3, help="for scores")
    parser.add_argument(
        "--cells", type=int, nargs="+", default=[10_000, 300_000, 1_000_000], help="for speed"
    )
    parser.add_argument("--batches", type=int, nargs="+", default=[12, 200], help="for speed")
    parser.add_argument("--methods", nargs="+", help="for speed: scmrec, scanpy or harmonypy")
    options = parser.parse_args()
    for section in options.sections:
        SECTIONS[section](options)
