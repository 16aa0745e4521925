"""Positions and expression of two slices in, a `Matching` and a transform out."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from scmrec._checks import require_choice, require_range
from scmrec._inputs import Settings, Side
from scmrec._rows import row_peaks
from scmrec._types import Floats, Ints
from scmrec.engine._result import Matching, with_unused_cells
from scmrec.geometry import Points
from scmrec.matchers import MATCHERS
from scmrec.metrics import sampled_distortion
from scmrec.models import spatial
from scmrec.partition import PARTITIONERS
from scmrec.recursion import descend

TransformKind: TypeAlias = Literal["rigid", "similarity", "smooth"]
TRANSFORMS = ("rigid", "similarity", "smooth")
# Fewer places than this show no pattern.
_FEWEST_PLACES = 20


@dataclass(frozen=True)
class Registered:
    """The result of `register`."""

    matching: Matching
    transform: spatial.Transform
    #: The positions of all query cells in the reference's frame.
    positions: Floats


def check_options(transform: Any, mirror: Any, alpha: Any) -> None:
    """Refuse options that `register` does not know."""
    require_choice("transform", transform, TRANSFORMS)
    require_range("alpha", alpha, 0, 1)
    if mirror not in ("auto", True, False):
        raise ValueError(f'mirror={mirror!r} is not known. Give True, False or "auto".')


def register(
    positions: tuple[Floats, Floats],
    expression: tuple[Floats, Floats],
    *,
    transform: TransformKind,
    mirror: bool | Literal["auto"],
    alpha: float,
    rng: np.random.Generator,
) -> Registered:
    """Lay the query on the reference, and couple their cells.

    Each pair of arrays is the query's and the reference's. A cell whose expression is NaN is moved with
    the others, but takes no part and gets no match.
    """
    fitting, embedding, descending = rng.spawn(3)
    planes = [plane for side in positions if (plane := spatial.plane_of(side, fitting))]
    is_flat = len(planes) == 2
    x, y = (planes[0](positions[0]), planes[1](positions[1])) if is_flat else positions
    (query, rows), (reference, columns) = map(_side, ("query", "reference"), (x, y), expression)
    model = spatial.fit(query, reference, transform, None if mirror == "auto" else bool(mirror), fitting)
    found = spatial.lift(model.transform, *planes) if is_flat else model.transform
    places = found(positions[0])
    joint = spatial.align(
        model, query, reference, (planes[1](places) if is_flat else places)[rows], alpha, embedding
    )
    settings = Settings(partitioner=PARTITIONERS["kmeans"], matcher=MATCHERS["sinkhorn"])
    coupling = descend(joint, query, reference, settings, descending)
    geometries = (
        Points(frame(side.values).astype(np.float32))
        for frame, side in zip(model.frames, (query, reference), strict=True)
    )
    weights = query.weights, reference.weights
    matching = Matching(
        coupling=coupling,
        mapping=row_peaks(coupling)[0],
        distortion=sampled_distortion(
            coupling, *geometries, rng=np.random.default_rng(0), weights=weights
        ).value,
        joint=(joint.x, joint.y),
        stability=joint.stability,
        agreement=joint.agreement,
        notes=joint.notes,
        doubts=joint.doubts,
    )
    return Registered(with_unused_cells(matching, rows, columns, (len(x), len(y))), found, places)


def _side(name: str, positions: Floats, expression: Floats) -> tuple[Side, Ints]:
    """The cells that have expression, and their rows."""
    rows = np.flatnonzero(~np.isnan(expression[:, 0]))
    if len(rows) < len(positions):
        positions, expression = positions[rows], expression[rows]
    n_places = len(np.unique(positions[:: len(rows) // 4096 + 1], axis=0))
    if n_places < _FEWEST_PLACES:
        raise ValueError(
            f"The {name} has measured cells at only {n_places} distinct positions, and a registration needs "
            f"{_FEWEST_PLACES}. Check its positions and its counts, or match it with scmrec.tl.mrec_align."
        )
    weights = np.full(len(rows), 1 / len(rows))
    return Side(positions, weights, shared=expression.astype(np.float32, copy=False), positions=True), rows
