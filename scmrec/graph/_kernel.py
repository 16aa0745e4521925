"""The adaptive alpha-decay kernel on a sparse neighbour graph."""

import numpy as np
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._rows import row_shares
from scmrec._types import Floats, Ints
from scmrec.graph._neighbors import neighbors

# Affinities under this are dropped, which is what keeps the kernel sparse.
_NEGLIGIBLE = 1e-4
# A cell's kernel reaches at most this many times `knn` neighbours, unless the caller says otherwise.
_REACH = 6


def decay_affinities(distances: Floats, bandwidths: Floats | float, decay: float) -> Floats:
    """`exp(-(distance / bandwidth)^decay)`. A bandwidth of 0 keeps only what lies at distance 0."""
    cutoff = (-np.log(_NEGLIGIBLE)) ** (1 / decay)
    within = distances <= cutoff * np.asarray(bandwidths)
    ratios = np.divide(distances, bandwidths, out=np.zeros_like(distances), where=within & (distances > 0))
    return np.asarray(np.exp(-(ratios**decay)) * within)


def neighbor_matrix(indices: Ints, values: Floats, n_columns: int) -> sparse.csr_array:
    """The sparse matrix that holds each row's `values` at its `indices`."""
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    matrix = sparse.csr_array((values.flatten(), indices.flatten(), starts), shape=(len(indices), n_columns))
    matrix.eliminate_zeros()
    return matrix


def decay_kernel(
    points: Floats, *, knn: int, decay: float, knn_max: int | None = None, rng: np.random.Generator
) -> sparse.csr_array:
    """Symmetric affinities, with 1 on the diagonal. A cell's bandwidth reaches its `knn`-th neighbour."""
    return kernel_of_neighbors(*neighbors(points, knn_max or _REACH * knn, rng=rng), knn=knn, decay=decay)


def kernel_of_neighbors(indices: Ints, distances: Floats, *, knn: int, decay: float) -> sparse.csr_array:
    """The kernel of `decay_kernel`, from each cell's other cells, nearest first."""
    bandwidths = distances[:, :knn].max(axis=1, keepdims=True, initial=0)
    directed = neighbor_matrix(indices, decay_affinities(distances, bandwidths, decay), len(indices))
    return (directed + directed.T) * 0.5 + sparse.eye_array(len(indices), dtype=distances.dtype, format="csr")


def normalize_density(kernel: sparse.csr_array) -> sparse.csr_array:
    """`g(x, y) / (q(x) q(y))` with `q` the degree: a walk on this follows shape and not abundance."""
    inverse = sparse.diags_array(1 / kernel.sum(axis=1))
    return sparse.csr_array(inverse @ kernel @ inverse)


def normalize_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row to sum to 1, in the matrix's own precision. A row of zeros stays so."""
    return row_shares(matrix).astype(matrix.dtype)


def interpolate(known: Floats, values: Floats, points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Carry `values` from the `known` points to all `points`, as a mean over the `k` nearest.

    The weights fall to 0 at the next neighbour, so the result is continuous.
    """

    def carry(rows: slice) -> Floats:
        # Few points are known, so the search is exact and draws nothing from the generator.
        indices, distances = neighbors(known, k + 1, queries=points[rows], rng=rng)
        reach = distances[:, -1:]
        weights = (1 - distances / np.where(reach > 0, reach, 1)) ** 2 + np.float32(1e-9)
        return np.asarray(normalize_rows(neighbor_matrix(indices, weights, len(known))) @ values)

    return map_rows(carry, len(points), points.shape[1])
