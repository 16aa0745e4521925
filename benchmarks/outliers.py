"""How well `mrec_outliers` finds planted outliers: 2% of the cells of both sides.

python benchmarks/outliers.py
"""

import numpy as np
from anndata import AnnData
from common import brain_like, load_pair, print_table
from sklearn.metrics import roc_auc_score

import scmrec

KINDS = ("far", "box", "near", "clump")


def plant(points, kind, rng):
    """A radius is the root mean squared distance of the cells from their centre."""
    chosen = rng.permutation(len(points)) < 0.02 * len(points)
    centre, radius = points.mean(axis=0), np.linalg.norm(points.std(axis=0))
    directions = rng.normal(size=(chosen.sum(), points.shape[1]))
    steps = radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    planted = points.copy()
    planted[chosen] = {
        "far": centre + 5 * steps,
        "box": rng.uniform(points.min(axis=0), points.max(axis=0), steps.shape),
        "near": centre + 1.5 * steps,
        "clump": centre + 3 * steps[0] + 0.05 * steps,
    }[kind]
    return AnnData(planted, obs={"planted": chosen})


def auroc(pair, mode, kind):
    rng = np.random.default_rng(0)
    sides = [plant(points, kind, rng) for points in pair]
    scmrec.tl.mrec_outliers(*sides, use_rep="X", mode=mode)
    return np.mean([roc_auc_score(side.obs["planted"], side.obs["mrec_outlier_score"]) for side in sides])


if __name__ == "__main__":
    real = load_pair("batches/pbmc_kang_donors")[:2]
    scmrec.pp.mrec_prepare(*real)
    pbmc = [side.obsm["mrec_prepared"] for side in real]
    cases = [
        ("pbmc_kang_donors", pbmc, "wasserstein"),
        ("pbmc_kang_donors", pbmc, "gromov"),
        ("brain_like, 2,000 a side", brain_like(2000, 2000)[::2], "gromov"),
    ]
    print_table([{"data": n, "mode": m, **{k: auroc(pair, m, k) for k in KINDS}} for n, pair, m in cases])
