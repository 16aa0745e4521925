"""Accuracy across modalities, through the public calls and with defaults.

python benchmarks/modalities.py [accuracy] [honesty] [commonest] [crossed] [shuffled] [markers] [variants]

Without an argument, all sections run. Every figure but those of `crossed` is the mean of three seeds.
"""

import re
import runpy
import sys
import warnings
from functools import partial

import anndata
import numpy as np
import pandas as pd
from common import calibration_error, data_folder, label_scores, load_pair, print_table
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

import scmrec

SEEDS = range(3)
GENOMES = {
    "snare_cortex": "mm10",
    "bmmc_granja": "hg19",
    "pbmc_teaseq": None,
    "pbmc10k_cite": None,
    "pbmc_adt189": None,
    "scicar_a549": "hg19",
    "pbmc_multiome_40": "hg38",
}
#: Queries of blood, and the pair whose genome they have.
CROSSED = {
    "studies/pbmc_protein_cite_asap/data": None,
    "modalities/pbmc10k_cite/query": None,
    "modalities/pbmc_teaseq/query": None,
    "modalities/pbmc_adt189/query": None,
    "single/granja_bmmc_atac/data": "bmmc_granja",
}
#: The first pattern that a name holds decides.
LINEAGES = {
    "": "gmp|clp|hsc|cmp",
    "platelet": "mk|platel",
    "erythroid": "eryth",
    "pDC": "pdc|plasmacy",
    "NK": "nk",
    "myeloid": "dc|dendr|mono|myel",
    "CD8": "cd8",
    "CD4": "cd4",
    "T": "tcell",
    "B": "b",
}


def align(name, query, reference, seed, **options):
    """Prepare and align from counts; returns the number of warnings."""
    genes = GENOMES.get(name) and data_folder() / "annotation" / f"genes_{GENOMES[name]}.tsv.gz"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", scmrec.AlignmentWarning)
        scmrec.pp.mrec_prepare(query, reference, genes=genes, rng=seed)
        scmrec.tl.mrec_align(query, reference, rng=seed, **options)
    return sum(issubclass(each.category, scmrec.AlignmentWarning) for each in caught)


def transfer(name, query, reference, types, seed, **options):
    """The scores of one run that transfers `cell_type`."""
    n_warnings = align(name, query, reference, seed, labels="cell_type", **options)
    accuracy, f1 = label_scores(types, query.obs["mrec_cell_type"], reference.obs["cell_type"])
    known = types.isin(reference.obs["cell_type"]).to_numpy()
    right = (np.asarray(query.obs["mrec_cell_type"], str) == np.asarray(types, str))[known]
    confidence = query.obs["mrec_cell_type_confidence"].to_numpy()[known]
    return {
        "accuracy": accuracy,
        "macro F1": f1,
        "confidence": confidence.mean(),
        "ECE": calibration_error(right, confidence),
        "warned": float(n_warnings > 0),
    }


def mean(runs):
    return pd.DataFrame(runs).mean().to_dict()


def scoring_space(reference):
    """30 principal components of the scaled log counts."""
    import scanpy as sc

    cells = anndata.AnnData(sparse.csr_matrix(reference.X).toarray())
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    sc.pp.scale(cells, max_value=10)
    return sc.pp.pca(cells.X, n_comps=30, svd_solver="randomized")


def partners(truth, reference):
    return pd.Index(reference.obs["pair_id"]).get_indexer(truth["pair_id"])


def carried(query, reference, values):
    reference.obsm["values"] = values
    scmrec.tl.mrec_transfer(query, reference, obsm="values")
    return query.obsm["mrec_values"]


def accuracy():
    peers = pd.read_csv(data_folder() / "baselines.tsv", sep="\t").query("tool == 'Seurat'").set_index("pair")
    rows = []
    for name in GENOMES:
        query, reference, truth = load_pair(f"modalities/{name}")
        space = scoring_space(reference) if "pair_id" in truth else None
        runs = []
        for seed in SEEDS:
            runs.append(transfer(name, query, reference, truth["cell_type"], seed))
            runs[-1]["mixing"] = mixing(query, reference, truth["cell_type"])
            if space is not None:
                moved = carried(query, reference, space)
                runs[-1]["FOSCTTM"] = scmrec.metrics.foscttm(moved, space[partners(truth, reference)])
        rows.append({"pair": name, "Seurat": peers["accuracy"].get(name, ""), **mean(runs)})
    print_table(rows)


def mixing(query, reference, types):
    if query.n_obs < 100:
        return np.nan
    integration = runpy.run_path(str(data_folder().parent / "scores.py"))["integration"]
    sides = np.repeat([0, 1], [query.n_obs, reference.n_obs])
    both = np.vstack([query.obsm["X_mrec"], reference.obsm["X_mrec"]])
    return integration(
        both, sides, np.r_[np.asarray(types, str), np.asarray(reference.obs["cell_type"], str)]
    )[0]


def honesty():
    """On the cortex: lineages that follow a match of the types, and a type that is halved by coin flips."""
    query, reference, truth = load_pair("modalities/snare_cortex")
    types, runs = reference.obs["cell_type"].astype(str), []
    reference.obs["lineage"], lineages = (
        each.astype(str)
        .str.extract(r"^(In|E\d|Mis|Clau)")[0]
        .fillna("glia")
        .replace(r"E\d|Mis|Clau", "E", regex=True)
        for each in (types, truth["cell_type"])
    )
    is_split = (types == types.mode()[0]).to_numpy()
    for seed in SEEDS:
        align("snare_cortex", query, reference, seed, labels=["cell_type", "lineage"], probabilities=True)
        right = (query.obs["mrec_lineage"].astype(str) == lineages).to_numpy()
        sure, best = (
            query.obs["mrec_lineage_confidence"].to_numpy(),
            query.obsm["mrec_cell_type_probabilities"],
        )
        row = {
            "lineages: accuracy": right.mean(),
            "confidence": sure.mean(),
            "ECE": calibration_error(right, sure),
        }
        row["types: a probability over 0.99"] = np.mean(np.max(best, axis=1) > 0.99)
        flips = np.random.default_rng(seed).integers(2, size=len(types))
        reference.obs["halved"] = types + np.where(is_split, flips.astype(str), "")
        align("snare_cortex", query, reference, seed, labels="halved")
        points, flips = reference.obsm["X_mrec"][is_split], flips[is_split]
        votes = flips[KDTree(points).query(points, 16)[1][:, 1:]].mean(axis=1) > 0.5
        runs.append(row | {"halves told apart": np.mean(votes == flips)})
    print_table([mean(runs)])


def commonest():
    """Each of a pair's three commonest types: missing from the reference, and alone as the query."""
    rows = []
    for name in list(GENOMES)[:-1]:
        query, reference, truth = load_pair(f"modalities/{name}")
        types, known = truth["cell_type"].astype(str), reference.obs["cell_type"].astype(str)
        align(name, query, reference, 0, labels="cell_type")
        before = (query.obs["mrec_cell_type"].astype(str) == types).to_numpy()
        for kind in types[types.isin(known)].value_counts().index[:3]:
            new = (types == kind).to_numpy()
            others, runs = types.isin(known).to_numpy() & ~new, []
            for seed in SEEDS:
                rest = transfer(name, query, reference[known != kind].copy(), types, seed)["accuracy"]
                novelty = query.obs["mrec_novelty"].fillna(np.inf).rank()
                alone = transfer(name, query[new].copy(), reference, types[new], seed)
                row = {
                    "missing: confidence": query.obs["mrec_cell_type_confidence"][new].mean(),
                    "AUROC": roc_auc_score(new[new | others], novelty[new | others]),
                    "the others lose": before[others].mean() - rest,
                }
                runs.append(row | {"alone: accuracy": alone["accuracy"], "confidence": alone["confidence"]})
            rows.append({"pair": name, "type": kind, **mean(runs)})
    print_table([*rows, {"pair": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}])


def crossed():
    """Antibodies and peaks of blood against the RNA of other studies, scored on common lineages."""
    rows = []
    for source, genome in CROSSED.items():
        query, row = anndata.read_h5ad(data_folder() / f"{source}.h5ad"), {"query": source.split("/")[1]}
        types, query.obs, query.uns = query.obs["cell_type"], query.obs[[]], {}
        # One study does not tell its T cells apart.
        name = partial(lineage, splits_t=not types.str.contains("Tcell").any())
        for target in ("pbmc_3k_vs_kang", "pbmc_ifnb_13types", "pbmc_kang_donors"):
            reference = load_pair(f"batches/{target}")[1]
            align(genome, query, reference, 0, labels="cell_type")
            truth, found, known = (
                np.array(each.astype(str).map(name))
                for each in (types, query.obs["mrec_cell_type"], reference.obs["cell_type"])
            )
            row[target] = np.mean((truth == found)[np.isin(truth, known) & (truth != "")])
        rows.append(row)
    print_table(rows)


def lineage(name, splits_t):
    """A model-labelled merge of the studies' names; "" for progenitors and the rest."""
    found = next((own for own, pattern in LINEAGES.items() if re.search(pattern, name, re.IGNORECASE)), "")
    return "T" if found in ("CD4", "CD8") and not splits_t else found


def shuffled():
    """The reference's gene names are dealt out at random."""
    rows = []
    for name in ("bmmc_granja", "pbmc_teaseq"):
        query, reference, truth = load_pair(f"modalities/{name}")
        runs = []
        for seed in SEEDS:
            reference.var_names = np.random.default_rng(seed).permutation(reference.var_names)
            runs.append(transfer(name, query, reference, truth["cell_type"], seed))
        rows.append({"pair, with shuffled gene names": name, **mean(runs)})
    print_table(rows)


def markers():
    """Expression against space. Each seed draws its markers, and a map holds their values."""
    query, reference, truth = load_pair("modalities/bdtnp")
    at, positions = partners(truth, reference), np.asarray(reference.X)
    rows = []
    for n_markers in (1, 2, 4, 8):
        row = {"markers": n_markers}
        for title, noise in (("area", 0), ("area, noisy markers", 0.25)):
            areas = []
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                chosen = query[np.argsort(at), rng.permutation(query.n_vars)[:n_markers]]
                values = chosen.X.toarray()
                values += noise * values.std(axis=0) * rng.standard_normal(values.shape)
                atlas = anndata.AnnData(values, var=chosen.var, obsm={"spatial": positions})
                align("bdtnp", query, atlas, seed)
                areas.append(scmrec.metrics.error_curve_area(carried(query, atlas, positions), positions[at]))
            row[title] = np.mean(areas)
        rows.append(row)
    print_table(rows)


def variants():
    """What the links, the geometry and one anchor a type each add, and the pairs the other way round."""
    rows = []
    for name in list(GENOMES)[:3]:
        query, reference, truth = load_pair(f"modalities/{name}")
        types, row = truth["cell_type"], {"pair": name}
        for title, options in (("alpha=0", {"alpha": 0}), ("default", {}), ("anchors", {"anchors": "known"})):
            scores = []
            for seed in SEEDS:
                query.obs["known"] = types.groupby(types, observed=True).sample(1, random_state=seed)
                scores.append(transfer(name, query, reference, types, seed, **options)["accuracy"])
            row[title] = np.mean(scores)
        query.obs, turned = truth, reference.obs.pop("cell_type")
        row["RNA as query"] = mean([transfer(name, reference, query, turned, s) for s in SEEDS])["accuracy"]
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    sections = (accuracy, honesty, commonest, crossed, shuffled, markers, variants)
    for section in sections:
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
