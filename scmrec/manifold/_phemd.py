"""PhEMD (Chen et al. 2020): samples compared by how their cells are spread over one manifold."""

from dataclasses import dataclass

import numpy as np

from scmrec._blocks import parallel_map, sample_rows
from scmrec._types import Floats, Ints
from scmrec.geometry import Geodesics
from scmrec.graph import DenseWalk, kernel_of_neighbors, nearest, part_means, spread_centres
from scmrec.partition import fit_parts, kmeans

# States are fitted on this many cells.
_SAMPLE = 8192
# Paths between states run over at most this many waypoints, each the mean of several cells, so that
# the noise of single cells adds no length.
_WAYPOINTS = 512
_CELLS_A_WAYPOINT = 8
_PATH_NEIGHBORS = 10
# A sample's bandwidth holds this share of the samples, and at least this many.
_BANDWIDTH_SHARE = 0.1
_LEAST_NEIGHBORS = 3


@dataclass(frozen=True)
class SampleDistances:
    """Earth mover's distances between samples, and what they were computed from."""

    #: Samples x states; each row sums to 1.
    histograms: Floats
    #: Geodesic distances between the states.
    ground: Floats
    distances: Floats


def cell_states(points: Floats, n_states: int, rng: np.random.Generator) -> Ints:
    """Cut the cells into at most `n_states` states by k-means, numbered without gaps."""
    sample = points[sample_rows(len(points), _SAMPLE, rng)]
    centres = fit_parts(kmeans, sample, min(n_states, len(sample)), rng).centres
    return np.unique(nearest(points, centres), return_inverse=True)[1]


def phemd(points: Floats, samples: Ints, states: Ints, rng: np.random.Generator) -> SampleDistances:
    """Compare the samples' histograms over the states. Both are numbered without gaps."""
    n_samples, n_states = samples.max() + 1, states.max() + 1
    counts = np.bincount(samples * n_states + states, minlength=n_samples * n_states).reshape(n_samples, -1)
    histograms = counts / counts.sum(axis=1, keepdims=True)
    waypoints = spread_centres(points, min(_WAYPOINTS, len(points) // _CELLS_A_WAYPOINT + 1), rng)
    paths = Geodesics(
        np.r_[part_means(points, states, int(states.max()) + 1), waypoints],
        _PATH_NEIGHBORS,
        hops=False,
        rng=rng,
    )
    ground = paths.distances(np.arange(n_states), np.arange(n_states)).astype(np.float64)
    ground = np.minimum(ground, ground.T)
    # Rounding breaks the triangle inequality by a little, and `_earth_mover` relies on it.
    for via in ground:
        np.minimum(ground, via[:, None] + via, out=ground)
    return SampleDistances(histograms, ground, _earth_movers(histograms, ground))


def sample_map(distances: Floats, n_comps: int) -> Floats:
    """The diffusion map of things between which all distances are known."""
    apart = np.where(np.eye(len(distances), dtype=bool), np.inf, distances)
    order = np.argsort(apart, axis=1, kind="stable")[:, :-1]
    knn = max(_LEAST_NEIGHBORS, round(_BANDWIDTH_SHARE * len(distances)))
    kernel = kernel_of_neighbors(order, np.take_along_axis(apart, order, axis=1), knn=knn, decay=2)
    return DenseWalk(kernel.toarray()).diffusion_map(n_comps, 1)


def _earth_movers(histograms: Floats, ground: Floats) -> Floats:
    # The solver's tolerances are absolute.
    unit = ground.max() or 1.0
    costs = ground / unit

    def to_later(first: int) -> list[float]:
        return [_earth_mover(histograms[first] - other, costs) for other in histograms[first + 1 :]]

    distances = np.zeros((len(histograms), len(histograms)))
    for first, row in enumerate(parallel_map(to_later, range(len(histograms)), progress="Comparing samples")):
        distances[first, first + 1 :] = row
    return np.asarray(unit * (distances + distances.T))


def _earth_mover(surplus: Floats, costs: Floats) -> float:
    """Under a metric, mass that both samples have stays put: only the surplus moves, to the deficit."""
    import ot

    giving, taking = surplus > 0, surplus < 0
    if not (giving.any() and taking.any()):
        return 0.0
    supply, demand = surplus[giving], surplus[taking]
    cost = ot.emd2(
        supply / supply.sum(), demand / demand.sum(), costs[giving][:, taking], numItermax=2**31 - 1
    )
    return float(cost * supply.sum())
