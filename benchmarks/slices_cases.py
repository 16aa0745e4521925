"""Pairs of slices whose true registration, or whose labels, are known."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import anndata
import numpy as np
import pandas as pd
from common import data_folder
from scipy import sparse
from scipy.spatial import KDTree

from scmrec.datasets import simulated_slices


@dataclass
class Case:
    """`truth` holds the query's true positions in the reference's frame, where they are known."""

    group: str
    name: str
    query: anndata.AnnData
    reference: anndata.AnnData
    truth: np.ndarray | None = None
    transform: str = "rigid"

    def posed(self, seed):
        """Copies without anything that gives the answer away, the query turned and shifted at random."""
        query, reference = (
            anndata.AnnData(side.X, obs=side.obs[["cell_type"]].copy(), var=side.var[[]])
            for side in (self.query, self.reference)
        )
        del query.obs["cell_type"]
        positions = np.array(self.query.obsm["spatial"], float)
        positions[:, :2] = moved(positions[:, :2], seed)
        query.obsm["spatial"], reference.obsm["spatial"] = positions, self.reference.obsm["spatial"]
        return query, reference

    def score(self, registered):
        """The share of the query whose nearest reference cell has its label."""
        nearest = KDTree(self.reference.obsm["spatial"]).query(registered)[1]
        labels = [np.asarray(side.obs["cell_type"], str) for side in (self.query, self.reference)]
        return float(np.mean(labels[0] == labels[1][nearest]))

    def error(self, registered):
        """The median distance from the truth, in percent of the whole tissue's shortest extent."""
        if self.truth is None:
            return np.nan
        width = np.ptp(np.r_[self.truth, self.reference.obsm["spatial"]], axis=0).min()
        return float(100 * np.median(np.linalg.norm(registered - self.truth, axis=1)) / width)


def moved(positions, seed):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (positions - positions.mean(axis=0)) @ turn + positions.std() * rng.normal(size=2)


@cache
def series(name):
    cells = anndata.read_h5ad(data_folder() / "slices" / name / "data.h5ad")
    return [cells[cells.obs["batch"] == batch].copy() for batch in sorted(set(cells.obs["batch"]))]


def halves(name):
    """One imaged section as two, by dealing out its cells."""
    cells = anndata.read_h5ad(data_folder() / "panels" / name / "query.h5ad")
    return cells[::2].copy(), cells[1::2].copy()


def cut(query, reference, axis):
    """Each without a third of the tissue, at opposite ends."""
    x, y = query.obsm["spatial"][:, axis], reference.obsm["spatial"][:, axis]
    return query[x > x.min() + np.ptp(x) / 3].copy(), reference[y < y.max() - np.ptp(y) / 3].copy()


def warped(positions, periods=1.0):
    """Each axis displaced by a sine of the other, of 5% of the tissue's longest extent."""
    extent = np.ptp(positions, axis=0).max()
    return positions + 0.05 * extent * np.sin(2 * np.pi * periods * positions[:, ::-1] / extent + [1, 2])


def as_spots(cells, n_spots):
    """The cells pooled on a square lattice, each spot with its commonest label."""
    positions = cells.obsm["spatial"]
    pitch = np.sqrt(np.prod(np.ptp(positions, axis=0)) / n_spots)
    nodes, spots = np.unique(np.round(positions / pitch), axis=0, return_inverse=True)
    pooling = sparse.csr_matrix((np.ones(cells.n_obs, np.float32), (spots.ravel(), np.arange(cells.n_obs))))
    values = cells.X if cells.X.max() > 20 else cells.X.expm1()
    pooled = anndata.AnnData((pooling @ values).rint(), var=cells.var[[]], obsm={"spatial": nodes * pitch})
    labels = cells.obs["cell_type"].cat
    votes = pooling @ np.eye(len(labels.categories))[labels.codes]
    pooled.obs["cell_type"] = labels.categories[votes.argmax(axis=1)].astype("category")
    return pooled


def other_panel(cells, spread, rng):
    """Half of the genes, each with a gain of its own."""
    cells = cells[:, rng.permutation(cells.n_vars)[: cells.n_vars // 2 + 4]].copy()
    values = cells.X if cells.X.max() > 20 else cells.X.expm1()
    cells.X = sparse.csr_matrix(values.multiply(rng.lognormal(0, spread, cells.n_vars))).ceil()
    return cells


def with_lesion(cells, rng):
    """A sixth of the tissue, in one place, with its genes' values swapped."""
    positions, values = cells.obsm["spatial"], cells.X.toarray()
    inside = np.argsort(np.linalg.norm(positions - positions[0], axis=1))[: cells.n_obs // 6]
    values[inside] = values[inside][:, rng.permutation(cells.n_vars)]
    return anndata.AnnData(sparse.csr_matrix(values), cells.obs, cells.var, obsm={"spatial": positions})


def in_one_frame(group, query, reference):
    """The cases that two slices give whose true transform is the identity."""

    def case(name, query, reference, transform="rigid", distort=lambda positions: positions):
        query, truth = query.copy(), np.array(query.obsm["spatial"], float)
        query.obsm["spatial"] = distort(truth)
        return Case(group, name, query, reference, truth, transform)

    rng, positions = np.random.default_rng(0), query.obsm["spatial"]
    middle = np.argsort(np.linalg.norm(positions - np.median(positions, axis=0), axis=1))
    yield case("whole", query, reference)
    yield case("thirds cut, x", *cut(query, reference, 0))
    yield case("thirds cut, y", *cut(query, reference, 1))
    yield case("a fifth of the query", query[np.sort(middle[: query.n_obs // 5])], reference)
    yield case("other panel", other_panel(query, 0.7, rng), reference)
    yield case("other platform, cut", *cut(other_panel(query, 1.5, rng), as_spots(reference, 2000), 1))
    yield case("cells on spots", query, as_spots(reference, 700))
    yield case("lesion", with_lesion(query, rng), reference)
    yield case("other units", query, reference, "similarity", lambda positions: 37 * positions)
    yield case("other units, cut", *cut(query, reference, 1), "similarity", lambda positions: positions / 5)
    yield case("warped", query, reference, "smooth", warped)
    yield case("warped, cut", *cut(query, reference, 1), "smooth", warped)


def cortex():
    for i, (query, reference) in enumerate(pairwise(series("dlpfc_visium"))):
        yield Case("dlpfc", f"{151673 + i} on {151674 + i}", query, reference)
        yield Case("dlpfc, reversed", f"{151674 + i} on {151673 + i}", reference, query)


def simulated():
    for name, transform, options in [
        ("patches", "rigid", {}),
        ("layers", "rigid", {"pattern": "layers"}),
        ("symmetric", "rigid", {"pattern": "symmetric"}),
        ("overlap 0.3", "rigid", {"overlap": 0.3}),
        ("batch effect 1.5", "rigid", {"batch_effect": 1.5, "overlap": 0.5}),
        ("300 spots", "rigid", {"n_query": 300, "n_reference": 300, "depth": 1000}),
        ("warped", "smooth", {"warp": 0.05}),
        ("3-D", "rigid", {"n_dims": 3, "n_query": 8000, "n_reference": 8000}),
    ]:
        query, reference = simulated_slices(**options, rng=len(name))
        yield Case("simulated", name, query, reference, query.obsm["true_spatial"], transform)


def fly():
    """The nuclei on one side of an embryo's surface, dealt out to two slices in three dimensions."""
    cells, places = (
        anndata.read_h5ad(data_folder() / f"modalities/bdtnp/{s}.h5ad") for s in ("query", "reference")
    )
    cells.obsm["spatial"] = np.array(places.X, float)[
        pd.Index(places.obs["pair_id"]).get_indexer(cells.obs["pair_id"])
    ]
    # It has no labels; these are ten bands from head to tail.
    cells.obs["cell_type"] = pd.Categorical(
        pd.qcut(cells.obsm["spatial"][:, 0], 10, labels=False).astype(str)
    )
    query, reference = cells[::2].copy(), cells[1::2].copy()
    for name, sides in (("whole, 3-D", (query, reference)), ("thirds cut, 3-D", cut(query, reference, 0))):
        yield Case("bdtnp", name, *sides, sides[0].obsm["spatial"])


def related():
    """Every pair that has a true registration."""
    yield from cortex()
    yield from in_one_frame("seqfish", *series("seqfish_embryo_slices"))
    yield from in_one_frame("merfish", *halves("merfish_hypothalamus"))
    yield from in_one_frame("osmfish", *halves("osmfish_cortex"))
    yield from fly()
    yield from simulated()


def unrelated():
    """Pairs that share their genes, and have no true registration."""
    rng = np.random.default_rng(0)
    pairs = {
        "dlpfc": series("dlpfc_visium")[:2],
        "seqfish": series("seqfish_embryo_slices"),
        "merfish": halves("merfish_hypothalamus"),
        "osmfish": halves("osmfish_cortex"),
    }
    for group, (query, reference) in pairs.items():
        shuffled, renamed = query.copy(), query.copy()
        shuffled.obsm["spatial"] = rng.permutation(query.obsm["spatial"])
        renamed.var_names = rng.permutation(query.var_names)
        yield Case(group, "positions shuffled", shuffled, reference)
        yield Case(group, "genes renamed", renamed, reference)
    query, reference = pairs["seqfish"]
    ends = query[query.obsm["spatial"][:, 1] > 0.3], reference[reference.obsm["spatial"][:, 1] < -0.3]
    yield Case("seqfish", "opposite ends", *(end.copy() for end in ends))
    for seed in range(3):
        yield Case("simulated", "another tissue", simulated_slices(rng=seed)[0], simulated_slices(rng=9)[1])
        query, reference = simulated_slices(overlap=0, rng=seed)
        yield Case("simulated", "opposite ends", query, reference)
