"""Label transfer between batches: accuracy, safety and calibration, beside the peers.

python benchmarks/batches.py [pairs] [peers] [rare] [pooled] [atac] [--seeds 3]

Without a section it runs them all, which takes some minutes. accuracy.py has the derived and damaged cases.
"""

import argparse
import warnings
from functools import cache

import anndata
import batches_peers as peers
import numpy as np
import pandas as pd
import subsets as cases
from common import calibration_error, data_folder, label_scores, load_pair, print_table
from sklearn.metrics import roc_auc_score

import scmrec

COLUMN = "cell_type"


@cache
def pairs():
    """`(query, reference, the query's types, the reference's)` by the pair's name."""
    loaded = {
        path.name: load_pair(f"batches/{path.name}") for path in sorted(data_folder().glob("batches/*/"))
    }
    return {name: (q, r, types(truth), types(r.obs)) for name, (q, r, truth) in loaded.items()}


def types(obs):
    return np.asarray(obs[COLUMN], str)


def transfer(query, reference, seed, guided=True, **options):
    """The query's `obs` after the public steps, and whether each label is the stored coupling's vote."""
    query, reference = query.copy(), reference.copy()
    scmrec.pp.mrec_prepare(query, reference, rng=seed)
    scmrec.tl.mrec_align(query, reference, labels=COLUMN if guided else None, rng=seed, **options)
    if not guided:
        scmrec.tl.mrec_transfer(query, reference, obs=COLUMN)
    ballots = pd.get_dummies(reference.obs[COLUMN], dtype=float)
    votes = ballots.columns[(query.obsm["mrec_coupling"] @ ballots.to_numpy()).argmax(axis=1)]
    obs = query.obs.rename(columns=lambda name: name.removeprefix("mrec_").replace(COLUMN, "label"))
    return obs.assign(label=obs["label"].astype(str), is_vote=np.asarray(votes) == np.asarray(obs["label"]))


def each_case(make, n_seeds):
    """`(pair, seed, type or "", both sides, the query's types, the reference's)` for every case and seed."""
    for pair, (query, reference, truth, known) in pairs().items():
        for seed in range(n_seeds):
            for name, kept, offered in make(truth, known, np.random.default_rng(seed)):
                yield pair, seed, name, (query[kept], reference[offered]), truth[kept], known[offered]


def show(table, mean=True):
    rows = table.reset_index().to_dict("records")
    print_table([*rows, {table.index.name: "mean", **table.mean(numeric_only=True)}] if mean else rows)


def whole_pairs(n_seeds):
    """Accuracy, macro F1 and calibration on each pair, beside the best recorded peer."""
    rows = []
    for pair, (query, reference, truth, known) in pairs().items():
        for seed in range(n_seeds):
            result, unguided = (transfer(query, reference, seed, guided) for guided in (True, False))
            right, scored = (result["label"] == truth).to_numpy(), np.isin(truth, known)
            confidence = result["label_confidence"].to_numpy()
            row = dict(
                zip(("accuracy", "macro F1"), label_scores(truth, result["label"], known), strict=True)
            )
            row["labels=None"] = label_scores(truth, unguided["label"], known)[0]
            row["ECE"] = calibration_error(right[scored], confidence[scored])
            row["ECE, new types too"] = calibration_error(right, confidence)
            row["AUROC"] = np.nan if right[scored].all() else roc_auc_score(right[scored], confidence[scored])
            rows.append({"pair": pair, **row, "is the vote": result["is_vote"].mean()})
    best = (
        pd.read_csv(data_folder() / "baselines.tsv", sep="\t").groupby("pair")[["accuracy", "macro_f1"]].max()
    )
    show(pd.DataFrame(rows).groupby("pair").mean().join(best.set_axis(["best peer", "best peer F1"], axis=1)))


def installed_peers(n_seeds):
    """Accuracy and macro F1 of the peers that are installed, one run each."""
    rows = {}
    for pair, (query, reference, truth, known) in pairs().items():
        both, rows[pair] = peers.joint_pca(query, reference), {}
        for name, correct in peers.installed().items():
            if correct is not peers.scanorama or both.n_vars > peers.MARKERS:
                scores = label_scores(truth, peers.knn(correct(both), known), known)
                rows[pair] |= {name: scores[0], f"{name} F1": scores[1]}
    show(pd.DataFrame(rows).T.rename_axis("pair"))


def show_by_pair(rows):
    table = pd.DataFrame(rows).set_index("pair")
    means = table.groupby("pair").mean()
    means.loc["mean of pairs"], means.loc["mean of cases"] = means.mean(), table.mean()
    show(means, mean=False)


def rare_types(n_seeds):
    """Recall and precision of a type that is thinned to 0.3% of the reference."""
    rows = []
    for pair, seed, name, sides, truth, _ in each_case(cases.thinned, n_seeds):
        called, real = transfer(*sides, seed)["label"].to_numpy() == name, truth == name
        hits = np.sum(called & real)
        rows.append({"pair": pair, "recall": hits / real.sum(), "precision": hits / max(1, called.sum())})
    show_by_pair(rows)


def pooled_references(n_seeds):
    """Accuracy with and without `batch_key`, where the reference records its batches."""
    rows = []
    for pair, (query, reference, truth, known) in pairs().items():
        for key in reference.obs.columns.intersection(["batch", "donor", "amplification_batch"]):
            for seed in range(n_seeds if reference.obs[key].nunique() > 1 else 0):
                labels = (transfer(query, reference, seed, batch_key=each)["label"] for each in (None, key))
                plain, pooled = (label_scores(truth, each, known)[0] for each in labels)
                rows.append({"pair": f"{pair} ({key})", "without": plain, "with": pooled})
    show(pd.DataFrame(rows).groupby("pair").mean())


def atac(n_seeds):
    """ATAC against ATAC: one donor onto the other, with the same peaks and with peaks of its own."""
    cells = anndata.read_h5ad(data_folder() / "single/granja_bmmc_atac/data.h5ad")
    first = (cells.obs["sample"].cat.codes == 0).to_numpy()
    rows = []
    for name, mask in {"first donor onto second": first, "second donor onto first": ~first}.items():
        query, reference = (anndata.AnnData(cells[m].X.copy(), var=cells.var[[]]) for m in (mask, ~mask))
        truth, reference.obs[COLUMN] = types(cells.obs[mask]), types(cells.obs[~mask])
        moved = query[:, np.random.default_rng(0).random(query.n_vars) < 0.8].copy()
        peaks = moved.var_names.str.extract(r"(.+):(\d+)-(\d+)").to_numpy()
        moved.var_names = [f"{contig}:{int(start) + 120}-{int(end) + 90}" for contig, start, end in peaks]
        variants = {"same peaks": query, "80% of the peaks, moved": moved}
        for seed in range(n_seeds):
            labels = {kind: transfer(side, reference, seed)["label"] for kind, side in variants.items()}
            labels["same peaks, correct=False"] = transfer(query, reference, seed, correct=False)["label"]
            scores = {
                kind: label_scores(truth, each, types(reference.obs))[0] for kind, each in labels.items()
            }
            rows.append({"split": name, **scores})
    show(pd.DataFrame(rows).groupby("split").mean(), mean=False)


SECTIONS = {
    "pairs": whole_pairs,
    "peers": installed_peers,
    "rare": rare_types,
    "pooled": pooled_references,
    "atac": atac,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"{unknown.pop()!r} is no section. Choose from {', '.join(SECTIONS)}.")
    warnings.filterwarnings("ignore", module="scanpy|functools|batches_peers")
    for section in arguments.sections or SECTIONS:
        print(f"\n{SECTIONS[section].__doc__}", flush=True)
        SECTIONS[section](arguments.seeds)
