"""What the package writes itself, beside scikit-learn's version, on one thread and at the engine's sizes.

python benchmarks/libraries.py
"""

from functools import partial

import numpy as np
from common import print_table, timed
from scipy import sparse
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from scmrec._linalg import principal_axes
from scmrec.graph import kmeans, neighbors


def their_kmeans(points, k):
    return KMeans(k, init=kmeans_plusplus(points, k, n_local_trials=1)[0], max_iter=4).fit(points)


def jobs(rng):
    for n in (1024, 4096, 16384):
        x = rng.standard_normal((n, 50), np.float32)
        search = NearestNeighbors(n_neighbors=15, algorithm="brute").fit(x).kneighbors
        yield f"15 neighbours among {n:,}", partial(neighbors, x, 15, queries=x, rng=rng), partial(search, x)
    for n, k in ((96, 24), (1536, 128), (4096, 64)):
        x = rng.standard_normal((n, 50), np.float32)
        yield f"{k} means of {n:,}", partial(kmeans, x, k, rng), partial(their_kmeans, x, k)
    x = sparse.random_array((10_000, 3000), density=0.05, format="csr", dtype=np.float32)
    yield (
        "50 components of 10,000 x 3,000, sparse",
        partial(principal_axes, [x], 50, rng),
        partial(PCA(50).fit, x),
    )


if __name__ == "__main__":
    rows = []
    with threadpool_limits(1):
        for name, *calls in jobs(np.random.default_rng(0)):
            own, theirs = (1000 * min(timed(call)[1] for _ in range(5)) for call in calls)
            rows.append({"job": name, "scmrec, ms": own, "scikit-learn, ms": theirs, "ratio": own / theirs})
    print_table(rows)
