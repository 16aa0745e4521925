"""Where the diffusion metrics and geometry weights help a match on geometry alone. Run by diffusion.py."""

import numpy as np
from common import brain_like, label_scores, load_pair, print_table
from scipy import sparse

import scmrec
from scmrec.datasets import branching_tree
from scmrec.manifold import geometry_weights

REAL = ("scgem", "snare_cell_lines", "scnmt_accessibility", "pbmc_pamona")
METRICS = ("euclidean", "geodesic", "diffusion", "potential", "auto")
SEEDS = range(5)


def trees(seed, n=1500):
    """One tree twice, with its branches bent differently on the two sides. The labels are the branches."""
    tree = branching_tree(2 * n, n_branches=6, noise=1, rng=seed)
    travelled, labels = tree.obsm["travelled"][n:], tree.obs["branch"].cat.codes.to_numpy()
    rng = np.random.default_rng(seed + 100)
    pieces = np.clip(20 * travelled[:, :, None] - np.arange(20), 0, 1).reshape(n, -1)
    bent = pieces @ rng.normal(size=(pieces.shape[1], 8)) + rng.normal(scale=0.2, size=(n, 8))
    return tree.X[:n], labels[:n], bent, labels[n:]


def rolled(seed, n=1500):
    """A tapering sheet, flat and rolled up. The labels are five stretches of its length."""
    rng = np.random.default_rng(seed)
    along = np.sqrt(rng.uniform(0.05, 1, (2, n)))
    across = 30 * along * rng.random((2, n))
    angle = np.sqrt(20 + 180 * along[1])
    roll = np.c_[angle * np.cos(angle), angle * np.sin(angle), across[1]]
    labels = np.digitize(along, np.quantile(along, [0.2, 0.4, 0.6, 0.8]))
    return np.c_[90 * along[0], across[0]], labels[0], roll, labels[1]


def real(name):
    query, reference, truth = load_pair(f"modalities/{name}")
    x, y = (a.X.toarray() if sparse.issparse(a.X) else a.X for a in (query, reference))
    return lambda _: (x, truth["cell_type"].to_numpy(), y, reference.obs["cell_type"].to_numpy())


def cases():
    return {
        "sheet, flat and rolled": rolled,
        "tree, bent two ways": trees,
        "clusters, same shares": lambda seed: brain_like(2000, 2000, seed=seed),
        "clusters, unrelated shares": lambda seed: brain_like(2000, 2000, seed=seed, shares="separately"),
        **{name: real(name) for name in REAL},
    }


def accuracy(case, *, by_geometry=False, **options):
    """Mean share of query cells whose best match has their label."""
    scores = []
    for seed in SEEDS:
        x, truth, y, labels = case(seed)
        rng = np.random.default_rng(seed)
        weights = (geometry_weights(x, rng), geometry_weights(y, rng)) if by_geometry else None
        found = scmrec.match(x, y, mode="gromov", weights=weights, quiet=True, rng=seed, **options)
        scores.append(label_scores(truth, labels[found.mapping], labels)[0])
    return float(np.mean(scores))


def metrics():
    print_table([{"pair": n, **{m: accuracy(c, metric=m) for m in METRICS}} for n, c in cases().items()])


def weights():
    columns = {
        f"balance {balance}, {'geometry' if by_geometry else 'equal'} weights": (balance, by_geometry)
        for balance in (1, "auto")
        for by_geometry in (False, True)
    }
    print_table(
        [
            {"pair": name} | {t: accuracy(case, balance=b, by_geometry=g) for t, (b, g) in columns.items()}
            for name, case in cases().items()
        ]
    )


def tables():
    metrics()
    weights()
