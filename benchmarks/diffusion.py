"""The diffusion methods against their targets and their peers.

    python benchmarks/diffusion.py [SECTION ...]

With no section, all run but the slow ones: phate_12k, phate_100k and matching. The `phate` and
`magic-impute` packages are compared where they are installed.
"""

import sys
import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import anndata
import diffusion_matching
import diffusion_methods
import numpy as np
from common import data_folder, print_table, timed
from diffusion_methods import knn_accuracy, log_normalised
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from scmrec import pp, tl
from scmrec.datasets import branching_tree

TREES = (
    {"n_cells": 1000, "noise": 1, "rng": 11},
    {"n_cells": 3000, "noise": 2, "rng": 12},
    {"n_cells": 3000, "noise": 3, "rng": 13},
)


def peer(module, name):
    """The peer's `fit_transform` with its defaults and every core, or None if it is not installed."""
    if find_spec(module) is None:
        return None
    model = getattr(import_module(module), name)

    def run(values, seed=0):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return model(random_state=seed, verbose=0, n_jobs=-1).fit_transform(values)

    return run


def our_phate(values):
    return tl.phate(anndata.AnnData(values), copy=True).obsm["X_phate"]


def our_magic(values):
    cells = anndata.AnnData(values)
    pp.magic(cells)
    return cells.layers["magic"]


def phate(trees=TREES):
    rows = []
    for options in trees:
        tree = branching_tree(**options)
        some = slice(None, None, tree.n_obs // 1000)
        geodesics = pdist(tree.obsm["travelled"][some], "cityblock")
        for tool, run in {"scmrec": our_phate, "phate": peer("phate", "PHATE")}.items():
            if run is not None:
                layout, seconds = timed(partial(run, tree.X))
                rows.append(
                    {"cells": tree.n_obs, "noise": options["noise"], "tool": tool, "seconds": seconds}
                    | {"Spearman": spearmanr(geodesics, pdist(layout[some]))[0]}
                    | {"kNN accuracy": knn_accuracy(layout, tree.obs["branch"])}
                )
    print_table(rows)


def single(name):
    return sparse.csr_array(anndata.read_h5ad(data_folder() / "single" / name / "data.h5ad").X).toarray()


def gene_correlation(a, b):
    """The mean over the genes that vary of their correlation between two matrices."""
    varies = (a.std(axis=0) > 0) & (b.std(axis=0) > 0)
    a, b = ((m[:, varies] - m[:, varies].mean(axis=0)) / m[:, varies].std(axis=0) for m in (a, b))
    return float(np.mean(a * b))


def magic():
    theirs, rows = peer("magic", "MAGIC"), []
    inputs = {name: log_normalised(single(name)) for name in ("magic_emt", "paul_myeloid")}
    inputs |= {"phemd_melanoma": single("phemd_melanoma"), "tree": branching_tree(12_000, n_features=1000).X}
    for name, values in inputs.items():
        repeats = 5 if len(values) < 3000 else 1
        ours, seconds = min((timed(partial(our_magic, values)) for _ in range(repeats)), key=lambda r: r[1])
        rows.append({"data": name, "cells": len(values), "seconds": seconds})
        if theirs is not None:
            other, peer_seconds = min(
                (timed(partial(theirs, values)) for _ in range(repeats)), key=lambda r: r[1]
            )
            rows[-1] |= {"peer's seconds": peer_seconds, "times faster": peer_seconds / seconds}
            rows[-1] |= {"r, all values": np.corrcoef(ours.ravel(), other.ravel())[0, 1]}
            rows[-1] |= {"r, mean of genes": gene_correlation(ours, other)}
            rows[-1] |= {
                "the same between two of the peer's seeds": gene_correlation(theirs(values, 1), other)
            }
    print_table(rows)


def thinning():
    """Keep a fifth of the counts, and compare with the other four fifths, which share no sampling noise."""
    rows = []
    for name in ("magic_emt", "paul_myeloid"):
        counts = np.rint(single(name)).astype(int)
        kept = np.random.default_rng(0).binomial(counts, 0.2)
        held_out, thinned = log_normalised(counts - kept), log_normalised(kept)
        for method, found in {"none": thinned, "magic": our_magic(thinned)}.items():
            rows.append(
                {"data": name, "imputation": method, "r, mean of genes": gene_correlation(found, held_out)}
                | {"r, all values": np.corrcoef(found.ravel(), held_out.ravel())[0, 1]}
                | {"root mean squared error": np.sqrt(np.mean((found - held_out) ** 2))}
            )
    print_table(rows)


QUICK = {
    "phate": phate,
    "magic": magic,
    "thinning": thinning,
    "sugar": diffusion_methods.sugar,
    "phemd": diffusion_methods.phemd,
    "phemd_300": diffusion_methods.phemd_300,
    "harmonic": diffusion_methods.harmonic,
    "scattering": diffusion_methods.scattering,
}
SLOW = {
    "phate_12k": partial(phate, [{"n_cells": 12_000, "noise": 2, "rng": 14}]),
    "phate_100k": partial(phate, [{"n_cells": 100_000, "noise": 2, "rng": 15}]),
    "matching": diffusion_matching.tables,
}

if __name__ == "__main__":
    sections = QUICK | SLOW
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"There is no section {min(unknown)!r}. Choose from {', '.join(sections)}.")
    for section in sys.argv[1:] or QUICK:
        print(f"\n## {section}")
        sections[section]()
