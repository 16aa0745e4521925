"""The peers that scmrec is timed against, each set up for speed."""

import numpy as np
from batches_peers import joint_pca, knn


def quantized_gw(x, y, n_parts=128):
    """Each row's partner by POT's quantized Gromov-Wasserstein, on mini-batch k-means parts."""
    from ot.gromov import quantized_fused_gromov_wasserstein_partitioned
    from scipy.spatial.distance import cdist
    from sklearn.cluster import MiniBatchKMeans

    def quantize(points):
        model = MiniBatchKMeans(n_parts, n_init=1, random_state=0).fit(points)
        filled = np.unique(model.labels_)
        centres = model.cluster_centers_[filled]
        members = [np.flatnonzero(model.labels_ == part) for part in filled]
        radii = [
            np.linalg.norm(points[m] - c, axis=1).astype(float) for m, c in zip(members, centres, strict=True)
        ]
        between = cdist(centres, centres)
        return between / between.mean(), radii, [np.full(len(m), 1 / len(points)) for m in members], members

    (cx, rx, px, rows), (cy, ry, py, columns) = quantize(x), quantize(y)
    between, local, _ = quantized_fused_gromov_wasserstein_partitioned(cx, cy, rx, ry, px, py, build_OT=False)
    partners, heaviest = np.zeros(len(x), int), np.zeros(len(x))
    for (i, j), plan in local.items():
        best = plan.argmax(axis=1)
        mass = between[i, j] * plan[np.arange(len(best)), best]
        better = mass > heaviest[rows[i]]
        partners[rows[i][better]], heaviest[rows[i][better]] = columns[j][best[better]], mass[better]
    return partners


def unrecursed_gw(x, y):
    """Each row's partner by POT's conditional gradient on the full distance matrices."""
    import ot

    cx, cy = (ot.dist(z.astype(float), metric="euclidean") for z in (x, y))
    return ot.gromov.gromov_wasserstein(cx / cx.mean(), cy / cy.mean()).argmax(axis=1)


def moscot_gw(x, y):
    """Each row's partner by moscot's TranslationProblem, with its defaults."""
    from anndata import AnnData
    from moscot.problems.cross_modality import TranslationProblem

    source, target = (AnnData(z, obsm={"own": z}) for z in (x, y))
    problem = TranslationProblem(adata_src=source, adata_tgt=target).prepare(src_attr="own", tgt_attr="own")
    (solution,) = problem.solve().solutions.values()
    return np.asarray(solution.transport_matrix).argmax(axis=1)


def nearest_centres(x, y, n_centres=128, block=4096):
    """The yardstick of the large runs: each cell's nearest of a few centres, on both sides."""
    found = []
    for points in (x, y):
        centres = points[:n_centres]
        table, norms = -2 * centres.T, np.square(centres).sum(axis=1)
        for start in range(0, len(points), block):
            scores = points[start : start + block] @ table
            scores += norms
            found.append(scores.argmin(axis=1))
    return np.concatenate(found)


def lean_harmony(query, reference, column, n_genes=2000, n_comps=30):
    """The query's labels by the usual steps, written for speed: float32, and no AnnData in between."""
    import harmonypy
    import pandas as pd
    from scipy import sparse
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize
    from sklearn.utils.sparsefuncs import mean_variance_axis

    genes = query.var_names.intersection(reference.var_names)
    sides = [
        sparse.csr_matrix(side.X if side.var_names.equals(genes) else side[:, genes].X, dtype=np.float32)
        for side in (query, reference)
    ]
    values = normalize(sparse.vstack(sides, "csr"), "l1", copy=False)
    np.log1p(values.data * np.float32(1e4), out=values.data)
    mean, variance = mean_variance_axis(values, axis=0)
    # The variance against that of genes of like mean, as in Seurat.
    bins = pd.Series(variance).groupby(np.argsort(np.argsort(mean)) * 20 // len(mean))
    excess = np.nan_to_num((variance - bins.transform("mean")) / bins.transform("std"), nan=-np.inf)
    chosen = np.sort(np.argsort(-excess)[:n_genes])
    scaled = values[:, chosen].toarray()
    scaled -= mean[chosen]
    scaled /= np.sqrt(variance[chosen]) + np.float32(1e-12)
    np.minimum(scaled, 10, out=scaled)
    components = PCA(n_comps, svd_solver="randomized", copy=False, random_state=0).fit_transform(scaled)
    batches = pd.DataFrame({"batch": np.repeat(["query", "reference"], [query.n_obs, reference.n_obs])})
    corrected = np.asarray(harmonypy.run_harmony(components, batches, "batch", verbose=False).Z_corr)
    corrected = corrected if len(corrected) == len(batches) else corrected.T
    return knn(corrected.astype(np.float32), reference.obs[column])


def scanpy_harmony(query, reference, column):
    """The query's labels by scanpy's preprocessing, its `harmony_integrate` and a vote of 15 neighbours."""
    import scanpy as sc

    both = joint_pca(query, reference, svd_solver="randomized")
    return knn(sc.pp.harmony_integrate(both, "obs.batch", out=True, rng=0), reference.obs[column])
