"""The README's picture: `python benchmarks/picture.py` writes docs/matching.png.

Each side is drawn on a UMAP of its own measurements, which the labels do not shape. The accuracy in each
title is that of this run.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from common import data_folder, label_scores, load_pair
from matplotlib.patheffects import withStroke
from scipy.linalg import orthogonal_procrustes

import scmrec

# The study's abbreviations for its larger types, spelt out. A name is drawn where its cells lie.
CORTEX = {
    "E2Rasgrf2": "layer 2/3",
    "E3Rorb": "layer 3/4",
    "E5Parm1": "layer 5",
    "E6Tle4": "layer 6",
    "Ast": "astrocytes",
    "OliM": "oligodendrocytes",
    "InP": "Pvalb",
    "InV": "Vip",
    "Mic": "microglia",
}
BLOOD = {name: name for name in ("B", "NK", "CD4 Naive T", "CD14 Mono", "CD16 Mono", "DC", "pDC")}
DOT = {"linewidths": 0, "rasterized": True}


def own_umap(cells):
    own = sc.AnnData(np.nan_to_num(cells.obsm["mrec_prepared"][:, :30]))
    sc.pp.neighbors(own, n_pcs=0, metric="cosine", transformer="sklearn")
    sc.tl.umap(own, min_dist=0.4)
    return own.obsm["X_umap"]


def unit_square(plane):
    return (plane - plane.min(axis=0)) / np.ptp(plane, axis=0)


def turned(plane, target):
    """A UMAP has no up or down, so the query's is turned to make the lines cross less."""
    centred = [points - points.mean(axis=0) for points in (plane, np.nan_to_num(target))]
    return centred[0] @ orthogonal_procrustes(*centred)[0]


def draw_row(axes, name, *, sides, title, names, gene=None, **options):
    query, reference, truth = load_pair(name)
    scmrec.pp.mrec_prepare(query, reference, **options)
    scmrec.tl.mrec_align(query, reference, labels="cell_type")
    accuracy = label_scores(truth["cell_type"], query.obs["mrec_cell_type"], reference.obs["cell_type"])[0]
    reference.obsm["X_umap"] = unit_square(own_umap(reference))
    scmrec.tl.mrec_transfer(query, reference, obsm="X_umap")
    query.obsm["X_umap"] = unit_square(turned(own_umap(query), query.obsm["mrec_X_umap"]))
    size = 9 if query.n_obs < 5000 else 2.5
    wide, narrow = axes
    looks = {"basis": "umap", "n_lines": 70, "max_cells": 20_000, "size": size}
    scmrec.pl.mrec_matching(query, reference, color="cell_type", **looks, ax=wide, show=False)
    wide.get_legend().remove()
    wide.set_xticks(wide.get_xticks(), sides, fontsize=12)
    n_types = reference.obs["cell_type"].nunique()
    heading = f"{title}: {accuracy:.0%} right among {n_types} types"
    wide.set_title(heading, loc="left", fontsize=14, fontweight="bold")
    for label, text in names.items():
        centre = np.median(reference.obsm["X_umap"][reference.obs["cell_type"] == label], axis=0)
        halo = [withStroke(linewidth=3, foreground="white")]
        wide.text(centre[0] + 1.2, centre[1], text, ha="center", va="center", fontsize=10, path_effects=halo)
    if gene is None:
        values, scale = query.obs["mrec_cell_type_confidence"], {"cmap": "viridis", "vmin": 0.4, "vmax": 1}
    else:
        scmrec.tl.mrec_transfer(query, reference, var_names=gene)
        values = query.obsm["mrec_imputed"][gene]
        scale = {"cmap": "magma_r", "vmin": 0, "vmax": values.quantile(0.99)}
    dots = narrow.scatter(*query.obsm["X_umap"].T, c=values, s=size, **scale, **DOT)
    narrow.figure.colorbar(dots, ax=narrow, shrink=0.55, aspect=14).outline.set_visible(False)
    narrow.set(yticks=[], frame_on=False)
    narrow.set_xticks([0.5], [f"{gene} RNA, imputed" if gene else "confidence of each label"], fontsize=12)
    narrow.tick_params(length=0)


if __name__ == "__main__":
    figure, rows = plt.subplots(2, 2, figsize=(12.5, 8.2), width_ratios=(2.2, 1), layout="constrained")
    figure.get_layout_engine().set(hspace=0.06, w_pad=0.12, h_pad=0.1)
    draw_row(
        rows[0],
        "batches/pbmc_ifnb_13types",
        title="Across conditions",
        sides=["query: blood after interferon-β", "reference: untreated blood"],
        names=BLOOD,
    )
    draw_row(
        rows[1],
        "modalities/snare_cortex",
        title="Across modalities",
        sides=["query: cortex, ATAC", "reference: cortex, RNA"],
        names=CORTEX,
        gene="Foxp2",
        genes=data_folder() / "annotation" / "genes_mm10.tsv.gz",
    )
    figure.savefig(Path(__file__).parents[1] / "docs" / "matching.png", dpi=120)
