"""One neighbour search, one kernel, one diffusion operator."""

from scmrec.graph._centroids import kmeans, nearest, part_means, remoteness, spread_centres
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
from scmrec.graph._neighbors import nearby, neighbors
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
    "interpolate",
    "kernel_of_neighbors",
    "kmeans",
    "metric_scaling",
    "nearby",
    "nearest",
    "neighbor_matrix",
    "neighbors",
    "normalize_density",
    "normalize_rows",
    "part_means",
    "remoteness",
    "spectral_entropy",
    "spread_centres",
]
