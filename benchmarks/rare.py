"""Recall and precision of a type of 200 cells among a million, from simulated counts to labels.

    python benchmarks/rare.py [--cells 1000000] [--genes 2000] [--depth 500] [--seeds 1]

The rare type is as distinct as the other seven, and shares its lineage with one of them.
"""

import argparse

import numpy as np
import pandas as pd
from anndata import AnnData
from common import print_table

import scmrec
from scmrec._blocks import workers
from scmrec.datasets._counts import draw_counts
from scmrec.datasets._tissue import rna_assay

N_TYPES, N_RARE, SMALL, BATCH_EFFECT = 8, 200, 10_000, 0.3


def side(rna, shift, n_cells, depth, rng):
    """Cells whose last type has `N_RARE` of them."""
    types = rng.choice(N_TYPES - 1, n_cells, p=rng.dirichlet(np.full(N_TYPES - 1, 8.0)))
    types[rng.choice(n_cells, N_RARE, replace=False)] = N_TYPES - 1
    with workers(None):
        counts = draw_counts(rna.changes + (rna.levels + shift).astype(np.float32), types, depth, rng)
    obs = pd.DataFrame({"type": pd.Categorical(types)}, index=np.arange(n_cells).astype(str))
    return AnnData(counts, obs=obs, var=rna.var[[]].copy())


def rows(n_cells, n_genes, depth, seed):
    rng = np.random.default_rng(seed)
    rna, shift = rna_assay(n_genes, N_TYPES, rng), rng.normal(0, BATCH_EFFECT, n_genes)
    queries, references = ([side(rna, s, n, depth, rng) for n in (n_cells, SMALL)] for s in (shift, 0))
    for query, reference in zip(queries + queries[:1], references[::-1] + references[:1], strict=True):
        scmrec.pp.mrec_prepare(query, reference)
        scmrec.tl.mrec_align(query, reference, labels="type")
        truth, given = (query.obs[column].to_numpy() for column in ("type", "mrec_type"))
        is_rare, called = truth == N_TYPES - 1, given == N_TYPES - 1
        yield {
            "query": query.n_obs,
            "reference": reference.n_obs,
            "seed": seed,
            "recall": called[is_rare].mean(),
            "precision": is_rare[called].sum() / max(called.sum(), 1),
            "its confidence": query.obs["mrec_type_confidence"].to_numpy()[is_rare].mean(),
            "all cells right": np.mean(truth == given),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("cells", 1_000_000), ("genes", 2000), ("depth", 500), ("seeds", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    print_table([row for s in range(given.seeds) for row in rows(given.cells, given.genes, given.depth, s)])
