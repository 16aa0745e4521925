"""The distortion of a coupling, summed over every pair of matches, in blocks."""

import numpy as np
from scipy.sparse import csr_array

from scmrec._blocks import BLOCK_VALUES, parallel_map, row_blocks
from scmrec._types import Floats, Ints
from scmrec.geometry import Geometry
from scmrec.metrics._pairs import marginals

_ALL = slice(None)
# Blocks of distances are tall enough that reading the targets does not outweigh the products.
_BLOCK = 8 * BLOCK_VALUES


def exact_distortion(
    coupling: csr_array, gx: Geometry, gy: Geometry, p: float, masses: tuple[Floats, Floats] | None
) -> float:
    """The distortion, with each side's distances over their mean under `masses`, if those are given."""
    units = (1.0, 1.0) if masses is None else (_mean_distance(gx, masses[0]), _mean_distance(gy, masses[1]))
    plan = coupling.astype(np.float64)
    plan.data /= plan.data.sum()
    return _by_products(plan, gx, gy, units) if p == 2 else _by_entries(plan, gx, gy, units, p)


def _rows(cells: Geometry, sources: Ints, unit: float) -> Floats:
    distances = cells.distances(sources, _ALL).astype(np.float64)
    distances[np.arange(len(sources)), sources] = 0
    distances /= unit
    return distances


def _moment(cells: Geometry, masses: Floats, unit: float, power: int) -> float:
    def part(rows: slice) -> float:
        return float(masses[rows] @ _rows(cells, np.arange(rows.start, rows.stop), unit) ** power @ masses)

    return sum(parallel_map(part, row_blocks(len(cells), len(cells), _BLOCK)))


def _mean_distance(cells: Geometry, masses: Floats) -> float:
    return _moment(cells, masses, 1.0, 1) or 1.0


def _by_products(plan: csr_array, gx: Geometry, gy: Geometry, units: tuple[float, float]) -> float:
    """For p = 2 the square opens into `a'Dx^2 a + b'Dy^2 b - 2 <Dx P, P Dy>`."""

    def cross(rows: slice) -> float:
        left = _rows(gx, np.arange(rows.start, rows.stop), units[0]) @ plan
        block = plan[rows]
        partners = np.unique(block.indices)
        chunks = (partners[chunk] for chunk in row_blocks(len(partners), len(gy), _BLOCK))
        return sum(float((left * (block[:, c] @ _rows(gy, c, units[1]))).sum()) for c in chunks)

    a, b = marginals(plan)
    within = _moment(gx, a, units[0], 2) + _moment(gy, b, units[1], 2)
    across = sum(parallel_map(cross, row_blocks(len(gx), max(plan.shape), _BLOCK)))
    return float(np.sqrt(max(within - 2 * across, 0.0)))


def _by_entries(plan: csr_array, gx: Geometry, gy: Geometry, units: tuple[float, float], p: float) -> float:
    """Every match against every other; for an infinite p, the largest gap."""
    pairs = plan.tocoo()

    def part(chunk: slice) -> float:
        gaps = _rows(gx, pairs.row[chunk], units[0]).take(pairs.row, axis=1)
        gaps -= _rows(gy, pairs.col[chunk], units[1]).take(pairs.col, axis=1)
        return power_mean(np.abs(gaps, out=gaps), pairs.data[chunk, None] * pairs.data, p)

    parts = np.array(list(parallel_map(part, row_blocks(plan.nnz, max(plan.nnz, *plan.shape), _BLOCK))))
    return power_mean(parts, 1.0, p)


def power_mean(lengths: Floats, masses: Floats | float, p: float) -> float:
    """`(sum masses * lengths^p)^(1/p)` without overflow; for an infinite p, the largest length."""
    largest = float(lengths.max())
    if largest == 0 or p == np.inf:
        return largest
    return largest * float((masses * (lengths / largest) ** p).sum() ** (1 / p))
