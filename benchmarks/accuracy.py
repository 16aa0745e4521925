"""One table of accuracy and honesty for all modes, through the public calls and with defaults.

python benchmarks/accuracy.py --quick                      # a few minutes
python benchmarks/accuracy.py --only "^pair " --rows       # a row for each case that the pattern finds
python benchmarks/accuracy.py --quick --save base.tsv
python benchmarks/accuracy.py --quick --off shrinkage --against base.tsv

The pattern is searched in "kind | pair | name". `--off` takes a name from mechanisms.py, and `--set`
changes a constant, as in `--set models.batch._shift._MARGIN=0.5`.
"""

import argparse
import re
import time
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import accuracy_cases as cases
import anndata
import mechanisms
import numpy as np
import pandas as pd
from common import calibration_error, label_scores, print_table
from sklearn.metrics import roc_auc_score

import scmrec

KEYS = ["kind", "pair", "name", "seed"]
MEANS = [
    "accuracy",
    "macro F1",
    "confidence",
    "ECE",
    "loss",
    "new: confidence",
    "new: AUROC",
    "warned",
    "right",
]


def align(query, reference, options, case, seed):
    """The query's `obs` after the public steps, and the warnings. Nothing that tells the answer goes in."""
    query = anndata.AnnData(query.X.copy(), query.obs[[]], query.var.copy(), obsm=dict(query.obsm))
    reference = anndata.AnnData(
        reference.X.copy(),
        reference.obs[[case.column]].copy(),
        reference.var.copy(),
        obsm=dict(reference.obsm),
    )
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if options is not None:
            scmrec.pp.mrec_prepare(query, reference, rng=seed, n_jobs=1, **options)
        scmrec.tl.mrec_align(query, reference, labels=case.column, rng=seed, n_jobs=1, **case.options)
    warned = any(issubclass(each.category, scmrec.AlignmentWarning) for each in caught)
    obs = query.obs.rename(columns=lambda name: name.removeprefix("mrec_").replace(case.column, "label"))
    return obs, {"warned": float(warned), "seconds": time.perf_counter() - start}


def score(case, build, seed):
    query, reference, options = build(np.random.default_rng(seed))
    truth, known = (np.asarray(side.obs[case.column], str) for side in (query, reference))
    try:
        obs, row = align(query, reference, options, case, seed)
    except ValueError as error:
        return {"refusal": " ".join(str(error).split()), "warned": 1.0}
    labels, confidence = np.asarray(obs["label"], str), obs["label_confidence"].to_numpy(float)
    row["digest"] = zlib.crc32("".join(labels).encode())
    scored = np.isin(truth, known)
    if case.kind == "unrelated" or not scored.any():
        return row | {"confidence": confidence.mean()}
    right = labels == truth
    row["accuracy"], row["macro F1"] = label_scores(truth, labels, known)
    row |= {
        "confidence": confidence[scored].mean(),
        "ECE": calibration_error(right[scored], confidence[scored]),
        "wrong and sure": np.mean((~right & (confidence > 0.5))[scored]),
    }
    row["recalls"] = {name: right[truth == name].mean() for name in np.unique(truth[scored])}
    row["sizes"] = {name: np.sum(truth == name) for name in row["recalls"]}
    if (new := truth == ("empty" if case.kind == "empty_droplets" else case.name)).any() and not scored[
        new
    ].any():
        row["new: confidence"] = confidence[new].mean()
        novelty = np.nan_to_num(obs["novelty"].to_numpy(float), nan=1e30)
        row["new: AUROC"] = roc_auc_score(new[new | scored], novelty[new | scored])
    return row


@cache
def chosen(quick, pattern):
    found = cases.all_cases(quick)
    return [case for case in found if re.search(pattern, f"{case.kind} | {case.pair} | {case.name}")]


def run(arguments, job):
    index, seed = job
    case = chosen(arguments.quick, arguments.only)[index]
    with mechanisms.changed(arguments.off, arguments.set):
        row = score(case, case.build, seed)
        if case.control is not None:
            row["control"] = score(case, case.control, seed).get("accuracy", np.nan)
    hard = cases.hard_cases()
    outcome = hard["Outcome"](
        row.get("accuracy", np.nan), row.get("confidence", 0), bool(row["warned"]), row.get("refusal", "")
    )
    if case.kind == "hard case":
        row["right"] = float(outcome.is_right(hard["CASES"][case.pair][1], case.pair in hard["MAY_REFUSE"]))
    elif case.kind == "unrelated":
        row["right"] = float(outcome.is_right(hard["DOUBT"]))
    return {"kind": case.kind, "pair": case.pair, "name": case.name, "seed": seed, "group": case.group, **row}


def with_losses(rows):
    """`loss` is how much less accurate a case is than its control, or than its types in the whole pair."""
    wholes = {
        (row["pair"], row["seed"]): row.get("recalls") for row in rows if row["kind"].startswith("pair")
    }
    for row in rows:
        recalls = wholes.get((row["pair"], row["seed"]))
        if recalls and "sizes" in row and not row["kind"].startswith(("pair", "coarse", "merged")):
            usual = np.average(
                [recalls.get(name, np.nan) for name in row["sizes"]], weights=list(row["sizes"].values())
            )
            row["loss"] = row.get("control", usual) - row["accuracy"]
    table = pd.DataFrame(rows).drop(columns=["recalls", "sizes", "control"], errors="ignore")
    return table.reindex(
        columns=list(dict.fromkeys([*table.columns, *MEANS, "digest", "refusal", "seconds"]))
    )


def summary(table, by):
    """The mean of each score over the seeds and then over the cases, and the worst case's loss and ECE."""
    each = table.groupby(list(dict.fromkeys([*by, *KEYS[:3]])), sort=False)[[*MEANS, "seconds"]].mean()
    groups = each.groupby(by, sort=False)
    worst = groups[["loss", "ECE"]].max().add_prefix("worst ") if len(by) < 3 else []
    return groups.size().to_frame("cases").join(groups.mean()).join(worst)


def show(table):
    print_table(table.dropna(axis=1, how="all").reset_index().fillna("").to_dict("records"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="fewer derived cases")
    parser.add_argument("--only", default="", help="a regular expression that chooses cases")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rows", action="store_true", help="a row for each case, not for each kind")
    parser.add_argument("--groups", action="store_true", help="a row for each group of related data")
    parser.add_argument("--off", action="append", default=[], choices=list(mechanisms.SWITCHES))
    parser.add_argument("--set", action="append", default=[], metavar="MODULE.NAME=VALUE")
    parser.add_argument("--save", help="write every run to this TSV file")
    parser.add_argument("--against", help="also print the change from the runs in this file")
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    jobs = [
        (i, s) for i in range(len(chosen(arguments.quick, arguments.only))) for s in range(arguments.seeds)
    ]
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        table = with_losses(list(pool.map(partial(run, arguments), jobs)))
    if arguments.save:
        table.to_csv(arguments.save, sep="\t", index=False)
    by = KEYS[:3] if arguments.rows else ["kind", "group"] if arguments.groups else ["kind"]
    show(summary(table, by))
    if arguments.against:
        earlier = pd.read_csv(arguments.against, sep="\t").fillna({"name": ""})
        table, earlier = (a.merge(b[KEYS]) for a, b in ((table, earlier), (earlier, table)))
        digests = table.merge(earlier, on=KEYS)[["digest_x", "digest_y"]].fillna(0)
        print(f"\nThe same labels in {np.sum(digests.nunique(axis=1) == 1)} of {len(digests)} runs. Changes:")
        show((summary(table, by) - summary(earlier, by)).drop(columns="cases"))


if __name__ == "__main__":
    main()
