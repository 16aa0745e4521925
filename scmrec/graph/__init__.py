"""One neighbour search, one kernel, one diffusion operator."""

from scmrec.graph._kernel import (
    decay_affinities,
    decay_kernel,
    interpolate,
    kernel_of_neighbors,
    neighbor_matrix,
    normalize_density,
    normalize_rows,
)
from scmrec.graph._landmarks import Landmarks, compress
from scmrec.graph._neighbors import group_means, neighbors, spread_centres
from scmrec.graph._scaling import classical_scaling, metric_scaling
from scmrec.graph._spectrum import DenseWalk, spectral_entropy
from scmrec.graph._walk import Walk

__all__ = [
    "DenseWalk",
    "Landmarks",
    "Walk",
    "classical_scaling",
    "compress",
    "decay_affinities",
    "decay_kernel",
    "group_means",
    "interpolate",
    "kernel_of_neighbors",
    "metric_scaling",
    "neighbor_matrix",
    "neighbors",
    "normalize_density",
    "normalize_rows",
    "spectral_entropy",
    "spread_centres",
]
