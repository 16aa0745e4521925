"""Peak-to-gene links against cells in which both were measured, and what 10x's `interval` costs.

python benchmarks/peak_genes.py [links] [interval] [memory]
"""

import sys
import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import data_folder, label_scores, load_pair, print_table

import scmrec

SEEDS = range(3)


def annotation(genome):
    return pd.read_csv(data_folder() / "annotation" / f"genes_{genome}.tsv.gz", sep="\t")


def align(query, reference, seed, genes=None):
    scmrec.pp.mrec_prepare(query, reference, genes=genes, rng=seed)
    scmrec.tl.mrec_align(query, reference, labels="cell_type", rng=seed)


def true_correlations(atac, rna):
    """Peaks by genes: Pearson's correlation of open or closed with log expression, in the same cells."""
    is_open, counts = (atac.X > 0).astype(np.float32), rna.X.toarray()
    logs = np.log1p(1e4 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    logs = (logs - logs.mean(axis=0)) / np.maximum(logs.std(axis=0), 1e-9)
    share = np.asarray(is_open.mean(axis=0)).reshape(-1, 1)
    return is_open.T @ logs / len(logs) / np.maximum(np.sqrt(share * (1 - share)), 1e-9)


def links():
    """The alignment does not know which cells are the same; the score does."""
    (atac, rna, truth), genes = load_pair("modalities/snare_cortex"), annotation("mm10")
    true = true_correlations(atac, rna[pd.Index(rna.obs["pair_id"]).get_indexer(truth["pair_id"])])
    rows = []
    for seed in SEEDS:
        align(atac, rna, seed, genes)
        for window in (50_000, 250_000, 500_000):
            table = scmrec.tl.mrec_peak_genes(atac, rna, genes=genes, window=window, rng=seed)
            scores = true[atac.var_names.get_indexer(table["peak"]), rna.var_names.get_indexer(table["gene"])]
            rows.append({"window": window, "strongest 500": scores[:500].mean(), "all pairs": scores.mean()})
    means = pd.DataFrame(rows).groupby("window", as_index=False).mean()
    print_table(means.assign(ratio=means["strongest 500"] / means["all pairs"]).to_dict("records"))


def interval():
    """Accuracy from the genes' bodies, and from their start sites alone with windows of several widths."""
    rows = []
    for name, genome in (("snare_cortex", "mm10"), ("bmmc_granja", "hg19")):
        (query, reference, truth), genes = load_pair(f"modalities/{name}"), annotation(genome)
        first = genes.drop_duplicates("gene").set_index("gene")
        sites = first["start"].where(first["strand"].astype(str).isin(["+", "1"]), first["end"])
        intervals = first["chrom"] + ":" + (sites - 1).astype(str) + "-" + sites.astype(str)
        reference.var["interval"] = intervals.reindex(reference.var_names).fillna("NA")
        rows.append({"pair": name})
        for window in (None, 2000, 25_000, 100_000):
            scores = []
            for seed in SEEDS:
                with patch("scmrec.features.links._activity._START_WINDOW", window):
                    align(query, reference, seed, None if window else genes)
                given = query.obs["mrec_cell_type"]
                scores.append(label_scores(truth["cell_type"], given, reference.obs["cell_type"])[0])
            rows[-1][f"starts ± {window:,}" if window else "bodies"] = np.mean(scores)
    print_table(rows)


def memory():
    """What the call allocates beyond its input, on simulated cells."""
    atac, rna, genes = scmrec.datasets.simulated_atac_rna(10_000, 10_000, n_peaks=200_000, n_genes=10_000)
    align(atac, rna, 0, genes)
    tracemalloc.start()
    table = scmrec.tl.mrec_peak_genes(atac, rna, genes=genes)
    print_table([{"peaks": atac.n_vars, "pairs": len(table), "GB": tracemalloc.get_traced_memory()[1] / 1e9}])
    tracemalloc.stop()


if __name__ == "__main__":
    for part in sys.argv[1:] or ("links", "interval", "memory"):
        {"links": links, "interval": interval, "memory": memory}[part]()
