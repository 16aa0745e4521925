"""The table of scib-metrics for each study, beside Harmony and Scanorama.

pip install scib-metrics scanorama
python benchmarks/studies.py scib
"""

import anndata
import numpy as np
import pandas as pd
from common import print_table
from studies_cases import components, harmonies, integrated, studies

# All cells are integrated, and this many are scored: the silhouettes take time in their square.
SCORED = 4000


def scanorama(x, batches):
    import scanorama

    rows = [np.flatnonzero(batches == batch) for batch in pd.unique(batches)]
    corrected = np.empty_like(x)
    corrected[np.concatenate(rows)] = np.vstack(scanorama.assemble([x[own] for own in rows], verbose=False))
    return corrected


def scib_table(cells):
    """A row for each method, with the metrics as they are: not scaled between the methods."""
    from scib_metrics.benchmark import Benchmarker

    x, batches = components(cells), cells.obs["batch"].to_numpy()
    peers = {f"Harmony ({name})": run for name, run in harmonies().items()} | {"Scanorama": scanorama}
    spaces = {"uncorrected": x} | {name: run(x, batches) for name, run in peers.items()}
    spaces["scmrec"] = integrated(cells)
    usable = np.flatnonzero(cells.obs["cell_type"].notna() & ~np.isnan(spaces["scmrec"][:, 0]))
    rows = np.sort(np.random.default_rng(0).permutation(usable)[:SCORED])
    scored = anndata.AnnData(obs=cells.obs[["batch", "cell_type"]], obsm=spaces)[rows].copy()
    benchmark = Benchmarker(
        scored,
        "batch",
        "cell_type",
        list(spaces),
        pre_integrated_embedding_obsm_key="uncorrected",
        progress_bar=False,
    )
    benchmark.benchmark()
    return benchmark.get_results(min_max_scale=False).drop(index="Metric Type").astype(float)


def print_scib(_):
    tables = pd.concat(
        {name: scib_table(cells) for name, cells in studies().items()}, names=["study", "method"]
    )
    print_table(tables.reset_index().to_dict("records"))
    print_table(tables.groupby("method", sort=False).mean().reset_index().to_dict("records"))
