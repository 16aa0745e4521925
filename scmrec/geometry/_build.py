"""From a metric's name, or a function, to a geometry."""

from collections.abc import Callable

import numpy as np

from scmrec._checks import require_choice
from scmrec._types import Floats
from scmrec.geometry._base import Geometry
from scmrec.geometry._diffusion import diffusion_coordinates, potential_coordinates, split_gamma
from scmrec.geometry._geodesics import Geodesics
from scmrec.geometry._given import Measured, Precomputed
from scmrec.geometry._points import Points
from scmrec.geometry._rows import unit_rows

# Lengths follow a shape best on a narrow graph. Hop counts are steadier on a wide one.
_GEODESIC_NEIGHBORS = 10
_HOP_NEIGHBORS = 30

_BUILDERS: dict[str, Callable[[Floats, np.random.Generator], Geometry]] = {
    "euclidean": lambda values, _: Points(values),
    "cosine": lambda values, _: Points(unit_rows(values)),
    "correlation": lambda values, _: Points(unit_rows(values, centred=True)),
    "geodesic": lambda values, rng: Geodesics(values, _GEODESIC_NEIGHBORS, hops=False, rng=rng),
    "hops": lambda values, rng: Geodesics(values, _HOP_NEIGHBORS, hops=True, rng=rng),
    "diffusion": lambda values, rng: Points(diffusion_coordinates(values, rng)),
    "precomputed": lambda values, _: Precomputed(values),
}
#: The names that `build_geometry` takes.
METRICS = (*_BUILDERS, "potential")


def build_geometry(
    values: Floats, metric: str | Callable[[Floats, Floats], Floats], rng: np.random.Generator
) -> Geometry:
    """The distances between the rows of `values`, by one of `METRICS` or by a function of two blocks.

    "cosine" and "correlation" are the chord `sqrt(2 - 2 r)`, which unlike `1 - r` is a metric.
    "potential:0.5" sets the potential's gamma.
    """
    if callable(metric):
        return Measured(values, metric)
    name, gamma = split_gamma(metric)
    require_choice("metric", name, METRICS)
    if name == "potential":
        return Points(potential_coordinates(values, rng, gamma))
    return _BUILDERS[metric](values, rng)
