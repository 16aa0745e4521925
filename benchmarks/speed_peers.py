"""The peers that scmrec is timed against, each called as its documentation shows."""

import numpy as np
from batches_peers import harmony, joint_pca, knn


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


def harmony_knn(query, reference, column):
    """The query's labels by scanpy's preprocessing, harmonypy and a vote of 15 neighbours."""
    both = joint_pca(query, reference)
    return knn(harmony(both), reference.obs[column])
