"""What each mechanism earns: a score on the cases that it is for, with the mechanism and without.

python benchmarks/ablation.py [mechanism ...]
"""

import sys
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import accuracy
import pandas as pd
from common import print_table

PAIRS, NEW = r"^pair \| (?!flow)", r"^a (rarer )?type missing from the reference \| (?!flow)"
ACROSS, ALONE = r"^pair across modalities \| \w+ \|", r"^pair on geometry alone"
ONE_ACROSS = "^one type alone across"
VARIED = r"^(pair|few links|a type missing from the reference) across modalities \| (?!pbmc_multiome_40)"
#: For each trial: the mechanism, its cases, and the score. A score that starts with "-" should be low.
TRIALS = [
    ("unmeasured-features", "^zero_padded", "accuracy"),
    ("empty-barcodes", "^empty_droplets", "accuracy"),
    ("shallower-depth", "^denoised", "accuracy"),
    ("genes", PAIRS, "accuracy"),
    ("gene-factors", PAIRS, "accuracy"),
    ("gene-offsets", PAIRS, "accuracy"),
    ("unwanted-axes", "^(zero_padded|pseudobulk|merged)", "accuracy"),
    ("cell-likelihood", PAIRS, "accuracy"),
    ("shrinkage", PAIRS, "accuracy"),
    ("slight-shifts", r"^one type alone \|", "accuracy"),
    ("mixed-labels", "^unknown labels", "accuracy"),
    ("hidden-batches", "^merged", "-ECE"),
    ("robust-shift", NEW, "-new: confidence"),
    ("suspect-clusters", NEW, "-new: confidence"),
    ("marker-signs", NEW, "-new: confidence"),
    ("geometric-signs", NEW, "-new: confidence"),
    ("correspondence", r"^unrelated \| \S+query", "-confidence"),
    ("enrichment", PAIRS, "-ECE"),
    ("recursion", PAIRS, "accuracy"),
    ("recursion", ACROSS, "accuracy"),
    ("link-levels", ONE_ACROSS, "accuracy"),
    ("link-starts", ONE_ACROSS, "accuracy"),
    ("slope-prior", ONE_ACROSS, "accuracy"),
    ("borrowed-cells", r"^30 cells across|^hard case \| \w+_by_protein", "accuracy"),
    ("soundness", ONE_ACROSS, "-wrong and sure"),
    ("learnt-links", VARIED, "accuracy"),
    ("fused-gromov-term", VARIED, "accuracy"),
    ("even-links", VARIED, "accuracy"),
    ("root-length", VARIED, "accuracy"),
    ("cell-rounds", VARIED, "accuracy"),
    ("noise-axes", ACROSS, "-ECE"),
    ("link-doubt", ACROSS, "-ECE"),
    ("overlapping-labels", ACROSS, "-ECE"),
    ("part-signs", "^a type missing from the reference across", "-new: confidence"),
    ("fused-marginal", VARIED, "accuracy"),
    ("recursion", ALONE, "accuracy"),
    ("gromov-starts", ALONE, "accuracy"),
]
# A group of data loses if its mean score is worse by more than this.
NOTICED = 0.002


def runs(pool, pattern, off):
    arguments = Namespace(quick=True, only=pattern, off=off, set=[])
    jobs = [(index, 0) for index in range(len(accuracy.chosen(True, pattern)))]
    return pd.DataFrame(list(pool.map(partial(accuracy.run, arguments), jobs)))


if __name__ == "__main__":
    rows, whole = [], {}
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for name, pattern, score in (trial for trial in TRIALS if trial[0] in sys.argv or len(sys.argv) == 1):
            if pattern not in whole:
                whole[pattern] = runs(pool, pattern, [])
            on, column = whole[pattern], score.lstrip("-")
            off = runs(pool, pattern, [name])[column]
            losses = ((off - on[column]) * (1 if score[0] == "-" else -1)).groupby(on["group"]).mean()
            row = {
                "mechanism": name,
                "cases": f"{len(on)}: {', '.join(on['kind'].unique())}",
                "score": column,
            }
            row |= {"with": on[column].mean(), "without": off.mean()}
            rows.append(row | {"groups that lose": sum(losses > NOTICED), "gain": sum(losses < -NOTICED)})
    print_table(rows)
