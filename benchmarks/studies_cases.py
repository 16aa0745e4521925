"""The studies that integration is scored on, and the methods."""

import runpy
import warnings
from functools import cache
from importlib.util import find_spec

import anndata
import numpy as np
import pandas as pd
from common import data_folder, load_pair

import scmrec
from scmrec._store import read_input
from scmrec.features import prepare_study

# Larger pairs are cut to this many cells.
MOST_CELLS = 5000


@cache
def studies():
    """Each study, without its notes."""
    found = {
        path.parent.name: anndata.read_h5ad(path) for path in sorted(data_folder().glob("studies/*/*.h5ad"))
    }
    for cells in found.values():
        cells.uns = {}
    return found


@cache
def cases():
    """The pairs as studies of two batches: whole, each without one of the two largest types, and disjoint."""
    found = {"whole pairs": [], "one type missing from each": [], "no type in common": []}
    for folder in sorted(data_folder().glob("batches/*/")):
        sides = [anndata.read_h5ad(folder / f"{side}.h5ad") for side in ("query", "reference")]
        cells = anndata.concat(sides, label="batch", index_unique="-")
        cells = cells[np.random.default_rng(0).permutation(cells.n_obs)[:MOST_CELLS]]
        types, batch = cells.obs["cell_type"].astype(str), cells.obs["batch"].cat.codes.to_numpy()
        rank = types.value_counts().index.get_indexer(types)
        for group, kept in zip(found.values(), (rank >= 0, rank != batch, rank % 2 == batch), strict=True):
            group.append(cells[kept].copy())
    return found


def blood(n_stimulated):
    """A query of resting and stimulated blood cells, a reference, and the query with its true types."""
    resting, reference, resting.obs = load_pair("batches/pbmc_3k_vs_kang")
    stimulated, _, stimulated.obs = load_pair("batches/pbmc_ifnb_13types")
    samples = {"resting": resting, "stimulated": stimulated[:n_stimulated]}
    truth = anndata.concat(samples, label="batch", index_unique="-")
    return anndata.AnnData(truth.X, truth.obs[["batch"]].copy(), truth.var), reference, truth


def simulated(n_cells, n_batches, n_types=20, n_comps=50):
    """Components of types in other proportions in each batch, with shifts for the batch and for each type."""
    rng = np.random.default_rng(0)
    means = 2 * rng.normal(size=(n_types, n_comps)) * 0.95 ** np.arange(n_comps)
    batches, x = rng.integers(n_batches, size=n_cells), rng.standard_normal((n_cells, n_comps), np.float32)
    for batch in range(n_batches):
        rows = np.flatnonzero(batches == batch)
        own = means + 0.5 * rng.normal(size=n_comps) + 0.2 * rng.normal(size=means.shape)
        x[rows] += own[rng.choice(n_types, len(rows), p=rng.dirichlet(np.full(n_types, 2)))]
    obs = pd.DataFrame({"batch": pd.Categorical(batches)}, index=np.arange(n_cells).astype(str))
    return anndata.AnnData(obs=obs, obsm={"X_pca": x})


def scores(cells, embedding):
    """Mixing and purity, by the script that lies beside the data folder."""
    integration = runpy.run_path(str(data_folder().parent / "scores.py"))["integration"]
    filled = ~np.isnan(embedding[:, 0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # No type is in two batches.
        return integration(embedding[filled], *(cells.obs[name][filled] for name in ("batch", "cell_type")))


def integrated(cells, share=0, seed=0):
    """`X_mrec` from the measurements, with the types of this share of the cells."""
    given = anndata.AnnData(cells.X, cells.obs[["batch"]].copy(), cells.var)
    if share:
        given.obs["known"] = cells.obs["cell_type"].where(
            np.random.default_rng(seed).random(len(cells)) < share
        )
    scmrec.pp.mrec_integrate(given, batch_key="batch", labels="known" if share else None, rng=seed)
    return given.obsm["X_mrec"]


def components(cells):
    """The coordinates that `mrec_integrate` starts from, so that the peers differ only in the correction."""
    values = prepare_study(read_input(cells, "adata", None), 50, np.random.default_rng(0))[0]
    return np.nan_to_num(values)


def harmonies():
    """Each Harmony that is installed, as a function of components and batches, with its defaults."""
    import scanpy

    def in_scanpy(x, batches):
        cells = anndata.AnnData(obs={"batch": pd.Categorical(batches)}, obsm={"X_pca": x})
        scanpy.pp.harmony_integrate(cells, "obs.batch", use="obsm.X_pca", out="obsm.corrected", rng=0)
        return cells.obsm["corrected"]

    def in_harmonypy(x, batches):
        import harmonypy

        table = pd.DataFrame({"batch": pd.Categorical(batches)})
        return np.asarray(harmonypy.run_harmony(x, table, "batch", verbose=False).Z_corr)

    found = {"scanpy": in_scanpy} if hasattr(scanpy.pp, "harmony_integrate") else {}
    return found | ({"harmonypy": in_harmonypy} if find_spec("harmonypy") else {})
