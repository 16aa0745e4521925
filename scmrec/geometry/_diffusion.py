"""Coordinates whose Euclidean distances are the diffusion or the potential distance."""

from collections.abc import Callable

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._checks import require_range
from scmrec._linalg import squared_distances
from scmrec._types import Floats
from scmrec.geometry._rows import distinct_rows
from scmrec.graph import (
    DenseWalk,
    Landmarks,
    classical_scaling,
    compress,
    interpolate,
    kernel_of_neighbors,
    neighbors,
    normalize_density,
    normalize_rows,
)

# The walk is built on this many cells, and the others take their neighbours' coordinates.
_SAMPLE = 2048
_LANDMARKS = 256
_COORDINATES = 24
# A bandwidth holds this share of the cells, so that two sides of unequal size diffuse equally far.
_BANDWIDTH_SHARE = 0.02
_LEAST_NEIGHBORS = 5
# With this decay, affinities are negligible within `_REACH` times a bandwidth's neighbours.
_DECAY = 10.0
_REACH = 3
# The most that a step leaves the graph: enough to tell near clusters from far, too little to cut corners.
_LEAK = 1e-3
# Cells outside the sample take the mean of this many.
_CARRIERS = 8


def split_gamma(metric: object) -> tuple[object, float]:
    """`"potential:0.5"` as the name `"potential"` and its gamma. Any other metric stays, with gamma 1."""
    if not (isinstance(metric, str) and metric.startswith("potential:")):
        return metric, 1.0
    try:
        gamma = float(metric.removeprefix("potential:"))
    except ValueError:
        raise ValueError(f'metric={metric!r} is not known. Give gamma as in "potential:0.5".') from None
    require_range("gamma", gamma, -1, 1)
    return "potential", gamma


def diffusion_coordinates(values: Floats, rng: np.random.Generator) -> Floats:
    """The diffusion map, at the time of the spectral entropy's knee."""
    return _coordinates(values, lambda walk, t: walk.diffusion_map(_COORDINATES, t), rng)


def potential_coordinates(values: Floats, rng: np.random.Generator, gamma: float = 1.0) -> Floats:
    """The principal axes of the potentials. `gamma` runs from -1, probabilities, to 1, their logarithms."""
    return _coordinates(
        values, lambda walk, t: classical_scaling(walk.potential(t, gamma), _COORDINATES), rng
    )


def _coordinates(
    values: Floats, embed: Callable[[DenseWalk, int], Floats], rng: np.random.Generator
) -> Floats:
    drawn = values[sample_rows(len(values), _SAMPLE, rng)]
    first, sets = distinct_rows(drawn)
    sample = drawn[first]
    knn = max(_LEAST_NEIGHBORS, round(_BANDWIDTH_SHARE * len(sample)))
    near, distances = neighbors(sample, _REACH * knn, rng=rng)
    kernel = normalize_density(kernel_of_neighbors(near, distances, knn=knn, decay=_DECAY))
    landmarks = compress(sample, kernel, _LANDMARKS, rng)
    bandwidth = float(np.median(distances[:, :knn].max(axis=1, initial=0))) or 1.0
    walk = _bridged(landmarks, sample, bandwidth)
    coordinates = landmarks.spread(embed(walk, landmarks.walk.knee_time()))
    if len(drawn) == len(values):
        return coordinates[sets]
    return interpolate(sample, coordinates, values, _CARRIERS, rng)


def _bridged(landmarks: Landmarks, sample: Floats, bandwidth: float) -> DenseWalk:
    """Add a faint Gaussian kernel over all landmarks. Without it, separate clusters are all equally far."""
    centres = normalize_rows(landmarks.shares.T.tocsr()) @ (sample - sample[0]).astype(np.float64) / bandwidth
    affinities = landmarks.walk.affinities
    roots = np.sqrt(affinities.mean(axis=1, dtype=np.float64))
    return DenseWalk(
        affinities + _LEAK * np.outer(roots, roots) * np.exp(-squared_distances(centres, centres))
    )
