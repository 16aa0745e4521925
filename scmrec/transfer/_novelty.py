"""How unlike anything in the reference a query cell is."""

import numpy as np
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._linalg import squared_norms
from scmrec._rows import row_peaks, row_shares, softmax
from scmrec._types import Floats, Ints
from scmrec.graph import nearest, neighbors, spread_centres
from scmrec.transfer._pools import Pools, draw_pools, signal

# Neighbours that are averaged on each side: the root of the pool's size, up to this.
_NEIGHBOURS = 15
# A neighbour fades from this many times the squared distance of the last of so many.
_FADE, _CORE = 2.0, 4
# The weights of three lesser signs, beside 1 for the log of the squared gap.
_RIVALRY, _CROWDING, _HUDDLING = 0.7, 0.8, 0.35
_REGIONS, _REGION_SIZE = 30, 16
# A cell this many times further from its match than most, in squared distance, is novel on its own.
_LONE = 25.0
# Squared lengths under this, in units of noise, are all alike.
_TINY = 1e-3
# At this many times the query's median novelty, a cell is as likely as not of a new type; and how
# sharply that changes.
_STRANGE, _SHARPNESS = 3.5, 8


def novelty(coupling: sparse.csr_array, x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """Higher where the reference has nothing like the cell; NaN for a cell without a match.

    It is roughly the gap between the cell's neighbourhood and the reference, in units of noise. `x` and
    `y` are the sides in their joint space.
    """
    best = row_peaks(coupling)[0]
    pools = draw_pools(x, y, np.flatnonzero(best >= 0), np.arange(len(y)), rng)
    joint = signal(pools.x, pools.y)
    shared = _of_neighbourhoods(pools, joint, row_shares(coupling[pools.rows]), y, rng)
    axes = np.asarray(pools.frame.linear, np.float64)
    own = map_rows(lambda rows: squared_norms((x[rows] - y[best[rows]]) @ axes), *x.shape)
    usual = max(float(np.median(own[pools.rows])), 1.0)
    scores = np.exp(shared / 2)[pools.stand_ins(x, joint, rng)] + np.sqrt(np.maximum(own - _LONE * usual, 0))
    return np.where(best >= 0, scores, np.nan).astype(np.float32)


def familiarity(scores: Floats) -> Floats:
    """From a whole query's novelty, the probability that the reference has each cell's type."""
    # Below the size of the noise, no gap counts as large.
    ratios = np.nan_to_num(scores / (_STRANGE * max(float(np.nanmedian(scores)), 1.0)))
    return np.asarray(1 / (1 + np.minimum(ratios, 1e3) ** _SHARPNESS), np.float32)


def _of_neighbourhoods(
    pools: Pools, joint: Floats, shares: sparse.csr_array, reference: Floats, rng: np.random.Generator
) -> Floats:
    """The log of the squared novelty of each pooled cell. `shares` holds their rows of the coupling."""
    smooth = _averages(pools.x @ joint, pools.x @ joint, rng).dot
    # What is left of a batch effect lies mostly in directions along which the reference does not vary.
    space = signal(pools.y)
    x, y = pools.x @ space, pools.y @ space
    used, columns = np.unique(shares.indices, return_inverse=True)
    shares = sparse.csr_array((shares.data, columns, shares.indptr))
    partners = pools.frame.then(space)(reference[used])

    targets = smooth(_averages(y, x, rng) @ y)
    gaps = smooth(_log_squares(smooth(x) - targets))
    # Other query cells fit the same reference cells better.
    rivalry = gaps - gaps[_near(x, targets, rng)[0]].min(axis=1)
    # Neighbours all go to the same few cells, on the near edge of another type.
    destinations = shares @ partners
    huddling = -_log_squares(destinations - smooth(destinations))
    signs = _RIVALRY * rivalry + _CROWDING * _crowding(shares, partners, y, rng) + _HUDDLING * huddling
    return np.asarray(gaps + smooth(smooth(signs)))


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
    indices, distances = _near(points, queries, rng)
    squared = np.square(distances, dtype=np.float64)
    reach = _FADE * squared[:, :_CORE].max(axis=1, keepdims=True) + _TINY
    starts = np.arange(0, indices.size + 1, indices.shape[1])
    weights = softmax(-((squared / reach) ** 2)).astype(np.float32)
    return sparse.csr_array((weights.ravel(), indices.ravel(), starts), shape=(len(queries), len(points)))


def _near(points: Floats, queries: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    return neighbors(points, min(_NEIGHBOURS, int(np.sqrt(len(points)))), queries=queries, rng=rng)


def _log_squares(rows: Floats) -> Floats:
    return np.asarray(np.log(squared_norms(rows.astype(np.float64)) + _TINY))
