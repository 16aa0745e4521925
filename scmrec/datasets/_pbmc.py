"""A real pair that ships with scanpy."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

# The query is these of the eight 10x channels, whose number ends each barcode.
_QUERY_CHANNELS = ("-1", "-2", "-3")


def pbmc() -> tuple[AnnData, AnnData]:
    """700 blood cells of one donor, split by 10x channel. Nothing is downloaded.

    These are the cells and the 765 genes of `scanpy.datasets.pbmc68k_reduced`, from 10x Genomics.
    The labels are its `bulk_labels`, which Zheng et al. (2017) gave by correlation with sorted
    populations. Its five kinds of T cell overlap, so no method recovers them all.

    Returns
    -------
    `(query, reference)`, with sparse counts in `X` and the label in `obs["cell_type"]` of both.
    """
    import scanpy as sc

    source = sc.datasets.pbmc68k_reduced()
    if "counts" in source.layers:
        counts = csr_matrix(source.layers["counts"], dtype=np.float32)
    else:
        # Earlier releases of scanpy have only `raw`: log(1 + counts per 10,000), to three decimals.
        counts = csr_matrix(source.raw.X, dtype=np.float32, copy=True)
        depths = np.repeat(source.obs["n_counts"].to_numpy(), np.diff(counts.indptr))
        counts.data[:] = np.rint(np.expm1(counts.data) * depths / 1e4)
    obs = pd.DataFrame({"cell_type": source.obs["bulk_labels"]}).rename_axis(None)
    var = pd.DataFrame(index=source.var_names).rename_axis(None)
    in_query = np.asarray(obs.index.str.endswith(_QUERY_CHANNELS))
    query, reference = (AnnData(counts[s], obs=obs[s].copy(), var=var.copy()) for s in (in_query, ~in_query))
    return query, reference
