"""Every cell's place in the reference's own space, given the mixture."""

from dataclasses import dataclass, replace

import numpy as np

from scmrec._blocks import map_rows
from scmrec._types import Floats, Ints
from scmrec.recursion._fuse_mixture import Mixture
from scmrec.recursion._fuse_sides import Grouping, Sketch, spread
from scmrec.recursion._fuse_top import softmax
from scmrec.recursion._inputs import Side
from scmrec.recursion._placement import Placement
from scmrec.recursion._search import Cloud, agreement

# Further axes hold the reference's noise, of which the query knows nothing, and slow the descent.
_AXES = 32
_RIDGE = 0.01
# A mixture that was fitted to its own guesses is too sure of them by about this power.
_HUMILITY = 0.5
_LABEL = 1.0
_GAIN = 1.0


@dataclass(frozen=True)
class Scale:
    """A shift to the origin, and a stretch to a root mean square of `factor`."""

    origin: Floats
    size: float
    factor: float = 1.0

    @classmethod
    def of(cls, points: Floats, masses: Floats) -> "Scale":
        return cls((masses @ points).astype(np.float32), spread(points, masses) ** 0.5 or 1.0)

    def times(self, factor: float) -> "Scale":
        return replace(self, factor=factor)

    def __call__(self, rows: Floats) -> Floats:
        shifted = rows - self.origin
        shifted *= self.factor / self.size
        return shifted


def place_cells(
    sides: tuple[Side, Side],
    sketches: tuple[Sketch, Sketch],
    parts: Grouping,
    codes: Ints,
    mixture: Mixture,
    centre: Scale,
    scales: tuple[Scale, Scale],
) -> Placement:
    """A query cell goes to the mean of the reference parts' centres, weighted by their probabilities."""
    (query, reference), (x, y) = sides, sketches
    n_own = y.own.shape[1]
    cells = np.hstack([x.own, centre(x.shared)])
    shares = softmax(mixture.scores(cells))
    gram = cells.T @ cells
    gram += np.eye(len(gram), dtype=np.float32) * (_RIDGE * gram.diagonal().mean() or 1)
    centres = parts.centres.copy()
    centres[:, n_own:] *= _LABEL
    gain = np.linalg.solve(gram, cells.T @ (shares @ centres)) * _GAIN
    gain[:, n_own:] = 0
    anchor = centres - mixture.means @ gain
    both = np.vstack(
        [
            np.hstack([shares @ anchor + cells @ gain, scales[0](x.shared)]),
            np.hstack([centres[parts.members], scales[1](y.shared)]),
        ]
    )
    both -= both.mean(axis=0)
    axes = np.linalg.eigh(both.T @ both)[1][:, ::-1][:, :_AXES]
    own_axes, label_axes, link_axes = np.split(axes, [n_own, centres.shape[1]])
    anchor, gain = (each @ axes[: centres.shape[1]] for each in (anchor, gain))
    if len(codes):
        alike = parts.centres[:, n_own:]
    else:
        scaled = Cloud(parts.centres, parts.masses).scaled().centres
        alike = agreement(scaled[:, None], scaled)

    def ours(rows: slice) -> Floats:
        block = np.hstack([x.frame(x.points[rows]), centre(query.shared[rows])])
        scores = mixture.scores(block)
        sure = (softmax(scores * _HUMILITY) @ alike).max(axis=1, keepdims=True)
        return np.hstack(
            [softmax(scores) @ anchor + block @ gain + scales[0](query.shared[rows]) @ link_axes, sure]
        )

    def theirs(rows: slice) -> Floats:
        placed = y.frame(y.points[rows]) @ own_axes + scales[1](reference.shared[rows]) @ link_axes
        if len(codes):
            placed += (reference.labels[rows, None] == codes) @ label_axes * _LABEL
        return placed

    placed = map_rows(ours, len(query), 4 * cells.shape[1])
    return Placement(
        np.ascontiguousarray(placed[:, :-1]),
        map_rows(theirs, len(reference), 4 * len(axes)),
        agreement=placed[:, -1].copy(),
    )
