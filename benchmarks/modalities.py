"""Accuracy across modalities, through the public calls and with defaults.

python benchmarks/modalities.py [accuracy] [composition] [shuffled] [markers] [variants]

Without an argument, all sections but `variants` run. Every figure is the mean of three seeds.
"""

import sys
import warnings

import anndata
import numpy as np
import pandas as pd
from common import data_folder, label_scores, load_pair, print_table, timed

import scmrec

SEEDS = range(3)
GENOMES = {"snare_cortex": "mm10", "bmmc_granja": "hg19", "pbmc_teaseq": None, "pbmc_multiome_40": "hg38"}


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
    n_warnings, seconds = timed(lambda: align(name, query, reference, seed, labels="cell_type", **options))
    accuracy, f1 = label_scores(types, query.obs["mrec_cell_type"], reference.obs["cell_type"])
    return {
        "accuracy": accuracy,
        "macro F1": f1,
        "mean confidence": query.obs["mrec_cell_type_confidence"].mean(),
        "link lead": query.uns["mrec_prepared"]["link_lead"],
        "warned": float(n_warnings > 0),
        "seconds": seconds,
    }


def mean(runs):
    return pd.DataFrame(runs).mean().to_dict()


def scoring_space(reference):
    """30 principal components of the scaled log counts."""
    import scanpy as sc

    cells = anndata.AnnData(reference.X.toarray())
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
    peers = pd.read_csv(data_folder() / "baselines.tsv", sep="\t")
    rows = []
    for name in GENOMES:
        query, reference, truth = load_pair(f"modalities/{name}")
        space = scoring_space(reference) if "pair_id" in truth else None
        runs = []
        for seed in SEEDS:
            runs.append(transfer(name, query, reference, truth["cell_type"], seed))
            if space is not None:
                moved = carried(query, reference, space)
                runs[-1]["FOSCTTM"] = scmrec.metrics.foscttm(moved, space[partners(truth, reference)])
        rows.append({"pair": name, "tool": "scmrec", **mean(runs)})
        rows += [
            {"pair": name, "tool": peer.tool, "accuracy": peer.accuracy, "macro F1": peer.macro_f1}
            for peer in peers[peers["pair"] == name].itertuples()
        ]
    print_table(rows)


def composition():
    """Each type of `bmmc_granja` in turn leaves the query."""
    query, reference, truth = load_pair("modalities/bmmc_granja")
    types, whole = truth["cell_type"], []
    for seed in SEEDS:
        align("bmmc_granja", query, reference, seed, labels="cell_type")
        whole.append(query.obs["mrec_cell_type"].to_numpy(object) == types.to_numpy(object))
    rows = []
    for removed in sorted(set(types)):
        kept = (types != removed).to_numpy()
        runs = [transfer("bmmc_granja", query[kept].copy(), reference, types[kept], seed) for seed in SEEDS]
        rows.append(
            {"removed": removed, "the same cells before": np.mean(whole, axis=0)[kept].mean(), **mean(runs)}
        )
    print_table(rows)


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
        rows[-1]["reference without B cells"] = without_b_cells(name)
    print_table(rows)


def without_b_cells(name):
    """The accuracy on the other types, where the query's B cells have no partner."""
    query, reference, truth = load_pair(f"modalities/{name}")
    is_b = reference.obs["cell_type"].isin(["17_B", "B.Naive", "B.Activated"]).to_numpy()
    if not is_b.any():
        return ""
    runs = [transfer(name, query, reference[~is_b].copy(), truth["cell_type"], seed) for seed in SEEDS]
    return mean(runs)["accuracy"]


if __name__ == "__main__":
    sections = {each.__name__: each for each in (accuracy, composition, shuffled, markers, variants)}
    for section in sys.argv[1:] or list(sections)[:-1]:
        sections[section]()
