"""SUGAR (Lindenbaum et al. 2018): new points where the manifold is sparsely sampled."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._types import Floats, Ints
from scmrec.geometry import distinct_rows
from scmrec.graph import Walk, decay_affinities, neighbor_matrix, neighbors, normalize_rows
from scmrec.manifold._density import Density, estimate_density, gap_width

#: How many points each cell seeds: what evens out the degrees, or the middle of the paper's bounds.
LEVELS = ("even", "midpoint")
# Unless told how many, generate at most this many points for each cell.
_MOST_A_CELL = 20
# Corrections of the even levels by the degrees that they led to.
_ROUNDS = 4
# Of the density's bandwidth, as a share of the gaps in sparse regions: new points should bridge them.
_WIDTH = 0.8
# A cell's surroundings are this share of the cells, within these bounds: wider than the noise where
# cells are many, and short against the manifold's bends where they are few.
_SURROUNDINGS_SHARE = 0.02
_SURROUNDINGS = (3, 47)
# A seed steps onto this many cells, with a bandwidth that reaches the second nearest. It is cut to
# this quantile of the cells' own, since a chord across a wide gap leaves the manifold.
_LANDINGS = 8
_WIDEST_QUANTILE = 0.9
# Cells further apart than this many of those bandwidths are not mixed: they may lie on different folds.
_LONGEST_SPAN = 3


@dataclass(frozen=True)
class Generation:
    """New points, as mixtures of the cells."""

    #: The cell that seeded each point.
    parents: Ints
    #: Points x cells: the first half of the step onto the manifold.
    landing: sparse.csr_array
    #: The second half, among the cells.
    walk: Walk

    def values(self, of_cells: Floats) -> Floats:
        """What the new points hold of the cells' values: one step on the MGC kernel.

        That kernel, `sum_r g(x, r) g(r, y) / degree(r)`, is a step to a cell r and one onwards. Averaging
        pulls towards the inside of a bend, so what it removes from the cells is added beforehand.
        """
        mixed = self.landing @ self.walk.lowpass(of_cells + self.walk.highpass(of_cells, 1), 1)
        return np.asarray(np.clip(mixed, of_cells.min(axis=0), of_cells.max(axis=0)))


def sugar(
    points: Floats,
    *,
    n_points: int | None = None,
    knn: int = 5,
    levels: str = "even",
    rng: np.random.Generator,
) -> Generation:
    """Seed points around the cells, more where they are sparse, and walk them onto the manifold."""
    distinct = distinct_rows(points)[0]
    if len(distinct) < 3:
        raise ValueError(f"SUGAR needs at least 3 different cells to tell a shape, and got {len(distinct)}.")
    manifold = _Manifold(points[distinct], knn, rng)
    density = estimate_density(manifold.points, gap_width(manifold.points, rng) * _WIDTH, rng)
    wanted = _even_levels(manifold, density) if levels == "even" else _midpoint_levels(manifold, density)
    made = manifold.generate(wanted, n_points)
    cells = neighbor_matrix(distinct[:, None], np.ones(len(distinct), np.float32), len(points))
    return Generation(distinct[made.parents], made.landing @ cells, made.walk.among(distinct, len(points)))


class _Manifold:
    """Distinct cells with their neighbours."""

    def __init__(self, points: Floats, knn: int, rng: np.random.Generator) -> None:
        self.points, self.rng = points, rng
        reach = int(np.clip(_SURROUNDINGS_SHARE * len(points), *_SURROUNDINGS))
        near, distances = neighbors(points, max(knn, _SURROUNDINGS[1]) + 1, queries=points, rng=rng)
        self.patches, self.surroundings = near[:, : knn + 1], near[:, : reach + 1]
        self.widest = np.quantile(distances[:, 1], _WIDEST_QUANTILE)
        bandwidth = float(np.median(distances[:, : reach + 1].max(axis=1)))
        self.walk = Walk.on(neighbor_matrix(near, decay_affinities(distances, bandwidth, 2), len(points)))

    def spreads(self, cells: Ints | slice) -> Floats:
        """For each cell a stack of rows R whose `R^T R` is the covariance of its nearest cells."""
        patches = self.points[self.patches[cells]]
        return np.asarray((patches - patches.mean(axis=1, keepdims=True)) / (patches.shape[1] - 1) ** 0.5)

    def generate(self, levels: Floats, n_points: int | None = None) -> Generation:
        if n_points is None:
            n_points = min(round(levels.sum()), _MOST_A_CELL * len(levels))
        ends = np.cumsum(levels if levels.any() else levels + 1)
        parents = np.searchsorted(ends, (np.arange(n_points) + 0.5) * ends[-1] / max(n_points, 1))
        draws = self.rng.standard_normal((n_points, self.patches.shape[1]), np.float32)

        def seed(rows: slice) -> Floats:
            offsets = np.einsum("nk,nkd->nd", draws[rows], self.spreads(parents[rows]))
            return np.asarray(self.points[parents[rows]] + offsets)

        seeds = map_rows(seed, n_points, self.points.shape[1] * draws.shape[1])
        return Generation(parents, self._landing(seeds), self.walk)

    def _landing(self, seeds: Floats) -> sparse.csr_array:
        near, distances = neighbors(self.points, _LANDINGS, queries=seeds, rng=self.rng)
        # Less the nearest one, so that a seed far from all cells still lands.
        squared = (distances / np.minimum(distances[:, 1:2], self.widest)) ** 2
        weights = np.exp(squared[:, :1] - squared)

        def spans(rows: slice) -> Floats:
            return np.asarray(np.linalg.norm(self.points[near[rows]] - self.points[near[rows, :1]], axis=2))

        weights[
            map_rows(spans, len(seeds), _LANDINGS * self.points.shape[1]) > _LONGEST_SPAN * self.widest
        ] = 0
        return normalize_rows(neighbor_matrix(near, weights, len(self.points)))


def _even_levels(manifold: _Manifold, density: Density) -> Floats:
    """Each cell and its points make up `greatest degree / own degree`; then correct for where they land.

    Degrees are averaged over a cell's surroundings, or the fringe of the noise would count as sparse.
    """
    points, target = manifold.points, density.degrees.max()
    levels = np.maximum(target / density.degrees[manifold.surroundings].mean(axis=1) - 1, 0)
    for _ in range(_ROUNDS):
        trial = manifold.generate(levels)
        families = np.r_[np.arange(len(points)), trial.parents]
        degrees = estimate_density(
            np.r_[points, trial.values(points)], density.bandwidth, manifold.rng
        ).degrees
        reached = np.bincount(families, degrees) / np.bincount(families)
        levels = np.maximum((levels + 1) * target / reached[manifold.surroundings].mean(axis=1) - 1, 0)
    return levels


def _midpoint_levels(manifold: _Manifold, density: Density) -> Floats:
    """Midway between `c (max d - d) / (d + 1) - 1` and `c (max d - d)`, where `c^2 = det(I + S / 2 s^2)`."""

    def widening(cells: slice) -> Floats:
        spreads = manifold.spreads(cells).astype(np.float64) / density.bandwidth
        return np.asarray(np.linalg.det(np.eye(spreads.shape[1]) + spreads @ spreads.mT / 2) ** 0.5)

    degrees, (n_cells, n_features) = density.degrees, manifold.points.shape
    upper = map_rows(widening, n_cells, n_features * manifold.patches.shape[1]) * (degrees.max() - degrees)
    return np.asarray(np.maximum((upper + upper / (degrees + 1) - 1) / 2, 0))
