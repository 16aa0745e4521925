"""Anchors, the query cells whose label is known, as a price in any cost."""

import numpy as np

from scmrec._types import Floats, Ints
from scmrec.graph import nearest

#: What an anchor pays for a reference cell of another label, in mean costs.
MISMATCH = 30.0
#: The same in log odds, where it must never pay off.
FORBIDDEN = 1e12
_CANDIDATES = 4096


def bind_anchors(cost: Floats, anchors: Ints | None, labels: Ints | None, price: float = MISMATCH) -> None:
    """Add `price` to `cost` wherever the row is an anchor and the column has another label."""
    if anchors is not None and labels is not None:
        rows = np.flatnonzero(anchors >= 0)
        cost[rows] += np.float32(price) * (anchors[rows, None] != labels)


def pin_anchors(x: Floats, y: Floats, anchors: Ints | None, labels: Ints | None) -> Floats:
    """Move each anchor onto the nearest reference cell of its label, so that its leaf has that label."""
    if anchors is None or labels is None:
        return x
    x = x.copy()
    for label in np.intersect1d(anchors[anchors >= 0], labels):
        rows, candidates = anchors == label, y[labels == label]
        candidates = candidates[:: -(-len(candidates) // _CANDIDATES)]
        x[rows] = candidates[nearest(x[rows], candidates)]
    return x
