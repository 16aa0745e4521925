"""SUGAR, PhEMD, harmonic alignment and scattering against their targets. Run by diffusion.py."""

from functools import partial

import anndata
import numpy as np
import ot
import pandas as pd
from common import data_folder, print_table, timed
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from scmrec import pp, tl
from scmrec.datasets import branching_tree

SEEDS = range(5)


def knn_accuracy(points, labels):
    """Ten-fold cross-validated accuracy of a vote of 5 neighbours."""
    folds = KFold(10, shuffle=True, random_state=0)
    return float(cross_val_score(KNeighborsClassifier(5), points, np.asarray(labels), cv=folds).mean())


def log_normalised(counts):
    totals = counts.sum(axis=1, keepdims=True)
    return np.log1p(counts * np.median(totals) / np.maximum(totals, 1)).astype(np.float32)


def circle(rng, n, noise):
    angles = rng.vonmises(0, 1.5, n)
    points = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, noise, (n, 2))
    return points, lambda p: np.linalg.norm(p, axis=1) - 1


def swiss_roll(rng, n, noise):
    angles, fine = 1.5 * np.pi * (1 + 2 * rng.random(n) ** 2), np.linspace(1.3, 4.7, 20_000) * np.pi
    points = np.c_[angles * np.cos(angles), angles * np.sin(angles), 20 * rng.random(n)]
    spiral = KDTree(np.c_[fine * np.cos(fine), fine * np.sin(fine)])
    return points + rng.normal(0, noise, (n, 3)), lambda p: spiral.query(p[:, :2])[0]


def degree_variance(points, bandwidth):
    some = points[:: len(points) // 1000 + 1]
    degrees = np.exp(-cdist(some, points, "sqeuclidean") / (2 * bandwidth**2)).sum(axis=1)
    return np.var(degrees / degrees.mean())


def sugar():
    """The degree's bandwidth is the paper's max-min rule: the widest gap from a point to its nearest."""
    rows = []
    for shape, n, noise in [
        (circle, 100, 0.02),
        (circle, 500, 0.03),
        (circle, 2000, 0.05),
        (swiss_roll, 600, 0.1),
        (swiss_roll, 1500, 0.2),
    ]:
        for levels in ("even", "midpoint"):
            scores = []
            for seed in SEEDS:
                points, off_shape = shape(np.random.default_rng(seed + 20), n, noise)
                filled = pp.sugar(anndata.AnnData(points), levels=levels, rng=seed).X
                bandwidth = KDTree(points).query(points, 2)[0].max()
                cut = degree_variance(points, bandwidth) / degree_variance(filled, bandwidth)
                scores.append((len(filled) - n, cut, np.sqrt(np.mean(off_shape(filled[n:]) ** 2)) / noise))
            (made, cut, error), least = np.median(scores, axis=0), np.min(scores, axis=0)[1]
            rows.append(
                {
                    "shape": shape.__name__,
                    "cells": n,
                    "noise": noise,
                    "levels": levels,
                    "generated": int(made),
                }
                | {"variance cut": cut, "least cut": least, "distance from shape / noise": error}
            )
    print_table(rows)


def phemd():
    cells, rows = anndata.read_h5ad(data_folder() / "single/cytof_bcrxl/data.h5ad"), []
    for seed in SEEDS:
        found = tl.phemd(cells, sample_key="sample", rng=seed)
        distances, condition = found.obsp["distances"], found.obs["condition"].to_numpy()
        expected = [[ot.emd2(a, b, found.varp["distances"]) for b in found.X] for a in found.X]
        first = pd.Series(found.obsm["X_phemd"][:, 0]).groupby(condition)
        rows.append(
            {"seed": seed, "largest gap to ot.emd2": f"{np.abs(distances - expected).max():.1e}"}
            | {"nearest sample alike": np.mean(condition[distances.argsort()[:, 1]] == condition)}
            | {"silhouette": silhouette_score(distances, condition, metric="precomputed")}
            | {"split by first coordinate": first.min().max() > first.max().min()}
        )
    print_table(rows)


def phemd_300():
    """Each sample leans towards the root of a tree or towards its tips, by its own dose."""
    tree, rng = branching_tree(300_000, n_features=30), np.random.default_rng(0)
    depth = tree.obsm["travelled"].sum(axis=1)
    tree.obs["sample"] = np.argsort(np.argsort(depth + rng.normal(0, depth.std(), len(depth)))) // 1000
    found, seconds = timed(partial(tl.phemd, tree, sample_key="sample"))
    agreement = abs(pd.Series(found.obsm["X_phemd"][:, 0]).corr(pd.Series(range(300)), method="spearman"))
    print_table([{"samples": 300, "cells": tree.n_obs, "seconds": seconds, "Spearman with dose": agreement}])


def harmonic():
    """Split a data set at random, and rotate three quarters of the query's features."""
    myeloid = anndata.read_h5ad(data_folder() / "single/paul_myeloid/data.h5ad")
    tree, digits, rows = branching_tree(3000, noise=2, rng=5), load_digits(return_X_y=True), []
    for name, (values, labels) in {
        "tree": (tree.X, tree.obs["branch"].to_numpy()),
        "paul_myeloid": (
            log_normalised(sparse.csr_array(myeloid.X).toarray()),
            myeloid.obs["cell_type"].to_numpy(),
        ),
        "digits": digits,
    }.items():
        scores = np.array(
            [scrambled_scores(values, labels, np.random.default_rng(seed + 30)) for seed in SEEDS]
        )
        means = dict(zip(("untouched", "scrambled", "aligned"), scores.mean(axis=0), strict=True))
        rows.append({"data": name, **means, "aligned, worst": scores[:, 2].min()})
    print_table(rows)


def scrambled_scores(values, labels, rng):
    ours, theirs = np.array_split(rng.permutation(len(values)), 2)
    query, reference = anndata.AnnData(values[ours]), anndata.AnnData(values[theirs])
    columns = rng.permutation(values.shape[1])[: 3 * values.shape[1] // 4]
    query.X[:, columns] = query.X[:, columns] @ np.linalg.qr(rng.normal(size=(len(columns),) * 2))[0]
    tl.harmonic_align(query, reference)
    spaces = (
        (values[ours], reference.X),
        (query.X, reference.X),
        [a.obsm["X_harmonic"] for a in (query, reference)],
    )
    return [KNeighborsClassifier(5).fit(y, labels[theirs]).score(x, labels[ours]) for x, y in spaces]


def scattering():
    """Tell uniform random graphs from those of four communities, at the same size and expected degree.

    The signal is noise, so that nothing but the wavelets can see the graph.
    """
    rng, community = np.random.default_rng(0), np.arange(100) // 25
    inside, families = community == community[:, None], np.arange(200) % 2
    chances = np.full((100, 100), 0.1), np.where(inside, (9.9 - 75 * 0.02) / 24, 0.02)
    halves = (np.triu(rng.random((100, 100)) < chances[family], 1) for family in families)
    graphs, signals = [half | half.T for half in halves], rng.normal(size=(200, 100, 8))
    moments = np.stack([tl.graph_scattering(*pair) for pair in zip(graphs, signals, strict=True)])
    pooled, order = moments.reshape(200, 8, -1).mean(axis=1), rng.permutation(100)
    shuffled = tl.graph_scattering(graphs[0][order][:, order], signals[0, order])
    print_table(
        [
            {"kNN accuracy, order 0": knn_accuracy(scale(pooled[:, :4]), families)}
            | {"orders 0 to 2": knn_accuracy(scale(pooled), families)}
            | {"change on reordering": f"{np.abs(shuffled / moments[0] - 1).max():.1e}"}
        ]
    )
