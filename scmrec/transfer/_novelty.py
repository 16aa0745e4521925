"""How unlike anything in the reference a query cell is."""

import numpy as np
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._linalg import squared_norms
from scmrec._rows import row_peaks, row_shares, softmax
from scmrec._types import Floats, Ints
from scmrec.graph import nearest, neighbors, spread_centres
from scmrec.transfer._pools import IsCell, Pools, draw_pools, signal

# Neighbours that are averaged on each side: the root of the pool's size, up to this.
_NEIGHBOURS = 15
# A neighbour fades from this many times the squared distance of the last of so many.
_FADE, _CORE = 2.0, 4
# The log odds that the reference lacks a cell's type are `geometric_signs` times these weights, plus the last
# number. benchmarks/calibration.py fits them.
_WEIGHTS = (2.6, 5.3, 3.8, -13.4)
# The quarter of a query that lies best on the reference shows what is left of the batch effect.
_BEST_SHARE = 0.25
_REGIONS, _REGION_SIZE = 30, 16
# A cell this many times further from its match than most, in squared distance, is novel on its own.
_LONE = 25.0
# Squared lengths under this, in units of noise, are all alike.
_TINY = 1e-3


def novelty(
    coupling: sparse.csr_array,
    x: Floats,
    y: Floats,
    rng: np.random.Generator,
    is_cell: IsCell = (None, None),
    codes: Ints | None = None,
) -> Floats:
    """Minus the log probability that the reference has each cell's type; NaN for a cell without a match.

    `x` and `y` are the sides in their joint space. The reference's label `codes` keep rare types in sight.
    """
    best = row_peaks(coupling)[0]
    codes = np.zeros(len(y), np.intp) if codes is None else codes
    pools = draw_pools((x, y), (best >= 0, np.ones(len(y), bool)), (codes[best], codes), is_cell, rng)
    space = signal(pools.x, pools.y)
    signs = geometric_signs(pools, space, row_shares(coupling[pools.rows]), y, rng)
    scores = np.logaddexp(0, signs @ _WEIGHTS[:-1] + _WEIGHTS[-1])[pools.stand_ins(x, space, rng)]
    axes = np.asarray(pools.frame.linear, np.float64)
    own = map_rows(lambda rows: squared_norms((x[rows] - y[best[rows]]) @ axes), *x.shape)
    scores += np.sqrt(np.maximum(own - _LONE * max(float(np.median(own[pools.rows])), 1.0), 0))
    return np.where(best >= 0, scores, np.nan).astype(np.float32)


def geometric_signs(
    pools: Pools, space: Floats, shares: sparse.csr_array, reference: Floats, rng: np.random.Generator
) -> Floats:
    """Three signs, for each pooled cell, that its type is new. `shares` holds their rows of the coupling.

    Noise scatters cells around their barycentric projections, but a new type is offset as a whole. The signs
    are the log of that offset's square, in units of the noise; the log of the squared gap to the nearest
    reference cells, over fewer neighbours, which finds a rare type; and the crowding of the cell's partners.
    """
    used, columns = np.unique(shares.indices, return_inverse=True)
    shares = sparse.csr_array((shares.data, columns, shares.indptr))
    x, partners = pools.x @ space, pools.frame(reference[used])
    averages = _averages(x, x, rng)

    def smooth(values: Floats) -> Floats:
        return np.asarray(averages @ (averages @ values))

    offsets = _log_squares(smooth(smooth(x - shares @ (partners @ space)))) - smooth(
        _log_squares(x - averages @ x)
    )
    # What is left of a batch effect lies mostly in directions along which the reference does not vary.
    own = signal(pools.y)
    x, y = pools.x @ own, pools.y @ own
    gaps = averages @ _log_squares(averages @ (x - _averages(y, x, rng) @ y))
    crowding = smooth(_crowding(shares, partners @ own, y, rng))
    offsets -= np.quantile(offsets, _BEST_SHARE)
    return np.column_stack([offsets, gaps - np.median(gaps), crowding])


def _crowding(shares: sparse.csr_array, partners: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """The log of how much fuller than usual a cell's region of the reference is."""
    centres = spread_centres(y, int(np.clip(len(y) // _REGION_SIZE, 1, _REGIONS)), rng)
    regions = nearest(partners, centres)
    received = np.bincount(regions, shares.sum(axis=0), len(centres)) + 1
    sizes = np.bincount(nearest(y, centres), minlength=len(centres)) + 1
    crowding = shares @ np.log(received / sizes)[regions]
    return np.asarray(crowding - np.median(crowding))


def _averages(points: Floats, queries: Floats, rng: np.random.Generator) -> sparse.csr_array:
    """Weights of each query's neighbours. They fade beyond the first few, so a rare type stays apart."""
    indices, distances = neighbors(
        points, min(_NEIGHBOURS, int(np.sqrt(len(points)))), queries=queries, rng=rng
    )
    squared = np.square(distances, dtype=np.float64)
    reach = _FADE * squared[:, :_CORE].max(axis=1, keepdims=True) + _TINY
    starts = np.arange(0, indices.size + 1, indices.shape[1])
    weights = softmax(-((squared / reach) ** 2)).astype(np.float32)
    return sparse.csr_array((weights.ravel(), indices.ravel(), starts), shape=(len(queries), len(points)))


def _log_squares(rows: Floats) -> Floats:
    return np.asarray(np.log(squared_norms(rows.astype(np.float64)) + _TINY))
