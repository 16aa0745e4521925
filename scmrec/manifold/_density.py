"""SUGAR's density estimate: the degree of each cell under one Gaussian kernel."""

from dataclasses import dataclass

import numpy as np

from scmrec._blocks import map_rows, sample_rows
from scmrec._linalg import distance_table, with_norms
from scmrec._types import Floats
from scmrec.geometry import distinct_rows
from scmrec.graph import neighbors

# Degrees are summed over a sample of cells, as large as this many pairs allow, within these bounds.
_PAIRS = 2**29
_ANCHORS = (1024, 4096)
# A gap is the distance within which all but the sparsest cells find this share of the others.
_NEIGHBOR_SHARE = 0.005
_LEAST_NEIGHBORS = 5
_SPARSE_QUANTILE = 0.95
# The weights' bandwidth, in gaps. Narrower, a cell sees only itself; wider, populations blur together.
_WIDTH = 0.5
# No cell counts as sparser than this share of the cells, so that outliers are not taken for a population.
_OUTLIER_SHARE = 0.01
# Larger exponents add nothing to a degree, and would give subnormal numbers, which are slow.
_FARTHEST = 50


@dataclass(frozen=True)
class Density:
    """Each cell's degree, `sum_y exp(-|x - y|^2 / (2 bandwidth^2))`, and that bandwidth."""

    degrees: Floats
    bandwidth: float


def estimate_density(points: Floats, bandwidth: float, rng: np.random.Generator) -> Density:
    """Estimate the degrees from a sample of the cells."""
    anchors = points[sample_rows(len(points), int(np.clip(_PAIRS // len(points), *_ANCHORS)), rng)]
    origin, unit = np.median(anchors, axis=0), np.sqrt(2) * bandwidth
    table, ones = -distance_table((anchors - origin) / unit).T, np.ones(len(anchors), np.float32)

    def degrees_of(rows: slice) -> Floats:
        exponents = with_norms((points[rows] - origin) / unit) @ table
        np.exp(np.clip(exponents, -_FARTHEST, 0, out=exponents), out=exponents)
        return np.asarray(exponents @ ones / len(anchors))

    degrees = len(points) * map_rows(degrees_of, len(points), 4 * len(anchors)).astype(np.float64)
    return Density(np.maximum(degrees, max(1, np.quantile(degrees, _OUTLIER_SHARE))), bandwidth)


def geometry_weights(points: Floats, rng: np.random.Generator) -> Floats:
    """Masses that sum to 1 and fall as the density rises, so that equal volumes weigh about the same."""
    sparsity = 1 / estimate_density(points, _WIDTH * gap_width(points, rng), rng).degrees
    return np.asarray(sparsity / sparsity.sum())


def gap_width(points: Floats, rng: np.random.Generator) -> float:
    """How far apart cells lie in the sparse regions; 1 if all are identical."""
    anchors = points[sample_rows(len(points), _ANCHORS[1], rng)]
    k = max(_LEAST_NEIGHBORS, round(_NEIGHBOR_SHARE * len(anchors)))
    gaps = neighbors(anchors[distinct_rows(anchors)[0]], k, rng=rng)[1].max(axis=1, initial=0)
    return float(np.quantile(gaps, _SPARSE_QUANTILE)) or 1.0
