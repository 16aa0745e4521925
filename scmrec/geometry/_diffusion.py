"""Coordinates whose Euclidean distances are the diffusion or the potential distance."""

from collections.abc import Callable

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._checks import require_range
from scmrec._types import Floats
from scmrec.geometry._rows import distinct_rows
from scmrec.graph import DenseWalk, classical_scaling, compress, decay_kernel, interpolate, normalize_density

# The walk is built on this many cells, and the others take their neighbours' coordinates.
_SAMPLE = 2048
_LANDMARKS = 256
_COORDINATES = 24
# A bandwidth holds this share of the cells, so that two sides of unequal size diffuse equally far.
_BANDWIDTH_SHARE = 0.02
_LEAST_NEIGHBORS = 5
_DECAY = 10.0
_CARRIERS = 8


def diffusion_coordinates(values: Floats, rng: np.random.Generator) -> Floats:
    """The diffusion map, at the time of the spectral entropy's knee."""
    return _coordinates(values, lambda walk: walk.diffusion_map(_COORDINATES, walk.knee_time()), rng)


def potential_coordinates(values: Floats, rng: np.random.Generator, gamma: float = 1.0) -> Floats:
    """The principal axes of the potentials. `gamma` runs from -1, probabilities, to 1, their logarithms."""
    require_range("gamma", gamma, -1, 1)
    return _coordinates(
        values, lambda walk: classical_scaling(walk.potential(walk.knee_time(), gamma), _COORDINATES), rng
    )


def _coordinates(values: Floats, embed: Callable[[DenseWalk], Floats], rng: np.random.Generator) -> Floats:
    drawn = values[sample_rows(len(values), _SAMPLE, rng)]
    first, sets = distinct_rows(drawn)
    sample = drawn[first]
    knn = max(_LEAST_NEIGHBORS, round(_BANDWIDTH_SHARE * len(sample)))
    kernel = normalize_density(decay_kernel(sample, knn=knn, decay=_DECAY, knn_max=3 * knn, rng=rng))
    landmarks = compress(sample, kernel, _LANDMARKS, rng)
    coordinates = landmarks.spread(embed(landmarks.walk))
    if len(drawn) == len(values):
        return coordinates[sets]
    return interpolate(sample, coordinates, values, _CARRIERS, rng)
