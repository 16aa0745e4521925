"""How unlike anything in the reference a query cell is."""

import numpy as np
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._rows import row_peaks, row_shares
from scmrec._types import Floats, Ints
from scmrec.geometry import squared_norms
from scmrec.graph import neighbors, spread_centres
from scmrec.partition import nearest
from scmrec.transfer._pools import Pools, draw_pools, signal

# Neighbours that are averaged on each side: the root of the pool's size, up to this.
_NEIGHBOURS = 15
# The weights, beside 1 for the log of the squared gap, of the two signs that a place is already taken.
_RIVALRY, _CROWDING = 1.0, 1.0
_REGIONS, _REGION_SIZE = 30, 16
# A cell this many times further from its match than most, in squared distance, is novel on its own.
_LONE = 25.0
_TINY = 1e-6
# At this many times the query's median novelty, a cell is as likely as not of a new type; and how
# sharply that changes.
_STRANGE, _SHARPNESS = 3.3, 6


def novelty(coupling: sparse.csr_array, x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """Higher where the reference has nothing like the cell; NaN for a cell without a match.

    It is roughly the gap between the cell's neighbourhood and the reference, in units of noise. `x` and
    `y` are the sides in their joint space.
    """
    best = map_rows(lambda rows: row_peaks(coupling[rows])[0], len(x), 32)
    pools = draw_pools(x, y, np.flatnonzero(best >= 0), np.arange(len(y)), rng)
    joint = signal(pools.x, pools.y)
    shared = _of_neighbourhoods(pools, joint, _crowding(coupling, y, pools, rng), rng)
    axes = pools.frame.axes
    own = map_rows(lambda rows: squared_norms((x[rows] - y[best[rows]]) @ axes.astype(np.float64)), *x.shape)
    usual = max(float(np.median(own[pools.rows])), 1.0)
    scores = np.exp(shared / 2)[pools.stand_ins(x, joint, rng)] + np.sqrt(np.maximum(own - _LONE * usual, 0))
    return np.where(best >= 0, scores, np.nan).astype(np.float32)


def familiarity(scores: Floats) -> Floats:
    """From a whole query's novelty, the probability that the reference has each cell's type."""
    # Below the size of the noise, no gap counts as large.
    ratios = np.nan_to_num(scores / (_STRANGE * max(float(np.nanmedian(scores)), 1.0)))
    return np.asarray(1 / (1 + np.minimum(ratios, 1e3) ** _SHARPNESS), np.float32)


def _of_neighbourhoods(pools: Pools, joint: Floats, crowding: Floats, rng: np.random.Generator) -> Floats:
    """The log of the squared novelty of each pooled cell, smoothed over its neighbours."""
    k = min(_NEIGHBOURS, int(np.sqrt(len(pools.x))))
    cells = pools.x @ joint
    near = neighbors(cells, k, queries=cells, rng=rng)[0]
    # What is left of a batch effect lies mostly in directions along which the reference does not vary.
    space = signal(pools.y)
    x, y = pools.x @ space, pools.y @ space
    smooth = x[near].mean(axis=1)
    k_reference = min(_NEIGHBOURS, int(np.sqrt(len(y))))
    targets = y[neighbors(y, k_reference, queries=smooth, rng=rng)[0]].mean(axis=1)
    gaps = np.log(squared_norms(smooth - targets.astype(np.float64)) + _TINY)[near].mean(axis=1)
    # Other query cells may fit the same reference cells better.
    rivalry = gaps - gaps[neighbors(x, k, queries=targets, rng=rng)[0]].min(axis=1)
    scores = gaps + _RIVALRY * rivalry + _CROWDING * crowding
    return np.asarray(scores[near].mean(axis=1)[near].mean(axis=1))


def _crowding(coupling: sparse.csr_array, y: Floats, pools: Pools, rng: np.random.Generator) -> Floats:
    """The log of the mass that a pooled cell's region of the reference receives for each of its cells."""
    space = signal(pools.y)
    centres = spread_centres(pools.y @ space, int(np.clip(len(pools.y) // _REGION_SIZE, 1, _REGIONS)), rng)
    shares = row_shares(coupling[pools.rows])
    used, places = np.unique(shares.indices, return_inverse=True)
    regions: Ints = nearest(pools.frame.then(space)(y[used]), centres)[places]
    received = np.bincount(regions, shares.data, len(centres)) + 1
    sizes = np.bincount(nearest(pools.y @ space, centres), minlength=len(centres)) + 1
    crowding = np.add.reduceat(shares.data * np.log(received / sizes)[regions], shares.indptr[:-1])
    return np.asarray(crowding - np.median(crowding))
