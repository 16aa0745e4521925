"""Accuracy on geometry alone: `python benchmarks/geometry.py [SECTION ...]`.

The sections are brain, copies, pairs, anchors, embryo and symmetry, which run by default, and the
slower metrics and pot.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import brain_like, label_scores, load_pair, print_table

import scmrec
from scmrec.metrics import error_curve_area, foscttm

PAIRS = ("snare_cell_lines", "scgem", "pbmc_pamona", "scnmt_accessibility")
EMBEDDED = ("pbmc_kang_donors", "pancreas_human_mouse", "myeloid_paul_batches")


def one_of_each(types, known, rng):
    """The rows of one random cell of each type that the reference has."""
    return [rng.choice(np.flatnonzero(types == name)) for name in np.intersect1d(types, known)]


def align(query, reference, seed, **options):
    """Align on `X`, and tell whether that warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", scmrec.AlignmentWarning)
        scmrec.tl.mrec_align(query, reference, use_rep="X", mode="gromov", rng=seed, **options)
    return any(issubclass(each.category, scmrec.AlignmentWarning) for each in caught)


def transfer(name, seed, *, anchored=False, skewed=False, **options):
    query, reference, truth = load_pair(f"modalities/{name}")
    types, known = truth["cell_type"].astype(str).to_numpy(), reference.obs["cell_type"].astype(str)
    rng = np.random.default_rng(seed)
    if skewed:
        names, codes = np.unique(types, return_inverse=True)
        kept = rng.random(len(types)) < rng.permutation(np.geomspace(0.1, 1, len(names)))[codes]
        query, types, truth = query[kept].copy(), types[kept], truth[[]]
    if anchored:
        is_anchor = np.isin(np.arange(len(types)), one_of_each(types, known, rng))
        query.obs["anchor"], options["anchors"] = pd.Categorical(np.where(is_anchor, types, None)), "anchor"
    warned = align(query, reference, seed, labels="cell_type", **options)
    accuracy, f1 = label_scores(types, query.obs["mrec_cell_type"], known)
    scores = {"accuracy": accuracy, "macro F1": f1, "stability": query.uns["mrec"]["stability"]}
    scores |= {"confidence": query.obs["mrec_cell_type_confidence"].mean(), "warned": float(warned)}
    if "pair_id" in truth:
        values = reference.to_df().to_numpy()
        unit = values / np.linalg.norm(values, axis=1, keepdims=True)
        for title, space in (("FOSCTTM", values), ("FOSCTTM, unit rows", unit)):
            scores[title] = foscttm(*found_and_true(query, reference, truth, space))
    return scores


def found_and_true(query, reference, truth, space):
    reference.obsm["space"] = space
    scmrec.tl.mrec_transfer(query, reference, obsm="space")
    return query.obsm["mrec_space"], space[pd.Index(reference.obs["pair_id"]).get_indexer(truth["pair_id"])]


def summary(runs):
    table = pd.DataFrame(runs)
    return {"accuracy": 0, "least": table["accuracy"].min()} | table.mean().to_dict()


def embedded(name):
    query, reference, _ = load_pair(f"batches/{name}")
    scmrec.pp.mrec_prepare(query, reference, n_comps=30)
    return [np.asarray(side.obsm["mrec_prepared"])[:, :30] for side in (query, reference)]


def brain():
    cases = [("same", False), ("equal", False), ("separately", False), ("separately", True)]
    for shares, anchored in cases:
        runs = []
        for seed in range(12):
            x, x_types, y, y_types = brain_like(seed=seed, shares=shares)
            anchors = np.full(len(x), -1)
            rows = one_of_each(x_types, y_types, np.random.default_rng(seed))
            anchors[rows] = x_types[rows]
            matching = scmrec.match(
                x, y, mode="gromov", labels=(anchors, y_types) if anchored else None, quiet=True
            )
            accuracy, warned = np.mean(y_types[matching.mapping] == x_types), bool(matching.doubts)
            runs.append(
                {"accuracy": accuracy, "warned": warned, "under 0.8, unwarned": accuracy < 0.8 and not warned}
            )
        yield {"shares": shares, "anchors": anchored} | summary(runs)


def copies():
    for name in EMBEDDED:
        x, rng = embedded(name)[1], np.random.default_rng(0)
        order = rng.permutation(len(x))
        y = (x @ np.linalg.qr(rng.normal(size=(30, 30)))[0] + 0.02 * x.std() * rng.normal(size=x.shape))[
            order
        ]
        exact = np.mean(order[scmrec.match(x, y, mode="gromov").mapping] == np.arange(len(x)))
        yield {"embedding": name, "cells": len(x), "exact partner": exact}


def pairs():
    for name in PAIRS:
        yield {"pair": name} | summary([transfer(name, seed) for seed in range(3)])


def anchors():
    for name, skewed in [*((name, False) for name in PAIRS), (PAIRS[0], True)]:
        runs = [transfer(name, seed, anchored=True, skewed=skewed) for seed in range(10)]
        yield {"pair": name, "skewed": skewed} | summary(runs)


def embryo():
    for metric in ("auto", "euclidean"):
        areas = []
        for seed in range(3):
            query, reference, truth = load_pair("modalities/bdtnp")
            align(query, reference, seed, metric=metric)
            found, true = found_and_true(query, reference, truth, reference.X - reference.X.mean(axis=0))
            areas.append(max(error_curve_area(found * [a, 1, b], true) for a in (1, -1) for b in (1, -1)))
        yield {"metric": metric, "area": np.mean(areas), "least": min(areas)}


def symmetry():
    import anndata

    rng = np.random.default_rng(0)
    for n_types in (2, 3, 6):
        types = np.arange(1200) % n_types
        angles = 2 * np.pi * types / n_types
        ring = np.pad(10 * np.c_[np.cos(angles), np.sin(angles)], ((0, 0), (0, 8)))
        query, reference = (anndata.AnnData(ring + rng.normal(size=ring.shape)) for _ in range(2))
        reference.obs["type"] = pd.Categorical(types.astype(str))
        warned = align(query, reference, 0, labels="type")
        scores = {
            "stability": query.uns["mrec"]["stability"],
            "confidence": query.obs["mrec_type_confidence"].mean(),
        }
        yield {"like clusters on a ring": n_types, "warned": warned} | scores


def metrics():
    for metric in (
        "auto",
        "euclidean",
        "cosine",
        "correlation",
        "geodesic",
        "hops",
        "diffusion",
        "potential",
    ):
        means = {name: summary([transfer(name, seed, metric=metric) for seed in range(3)]) for name in PAIRS}
        yield {"metric": metric} | {name: scores["accuracy"] for name, scores in means.items()}


def pot():
    import ot
    from scipy.spatial.distance import cdist

    for name in EMBEDDED:
        x, y = (side[:2000] for side in embedded(name))
        dx, dy = (between / between.mean() for between in (cdist(x, x), cdist(y, y)))
        theirs = ot.gromov.gromov_wasserstein2(dx, dy, numItermaxEmd=10**7) ** 0.5
        plan = scmrec.match(x, y, mode="gromov", balance=1, quiet=True).coupling
        ours = np.sqrt(np.mean(dx**2) + np.mean(dy**2) - 2 * np.sum((dx @ plan) * (plan @ dy)))
        yield {
            "pair": name,
            "cells": f"{len(x)} x {len(y)}",
            "scmrec": ours,
            "POT": theirs,
            "ratio": ours / theirs,
        }


if __name__ == "__main__":
    usual = (brain, copies, pairs, anchors, embryo, symmetry)
    sections = {section.__name__: section for section in (*usual, metrics, pot)}
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"No section {', '.join(sorted(unknown))}. Choose from {', '.join(sections)}.")
    for section in [sections[name] for name in sys.argv[1:]] or usual:
        print(f"\n## {section.__name__}")
        print_table(list(section()))
