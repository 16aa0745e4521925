"""From the caller's arguments to the two sides that the engine works on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scmrec._checks import per_side, require_choice
from scmrec._inputs import Side
from scmrec._types import Floats, Ints
from scmrec.engine import _arrays as arrays
from scmrec.engine._cross import CrossCost, factorise, matrix_cost, metric_cost
from scmrec.geometry import METRICS, Points, build_geometry, split_gamma

_NAMES = ("query", "reference")
# Unless the caller says otherwise, coordinates of up to this many dimensions are positions.
_SPACE = 3
# These compare cells across the sides too; the others exist only within one side.
_CROSS_METRICS = ("auto", "euclidean", "cosine", "correlation")
# These give the same distances wherever the origin lies.
_MOVABLE_METRICS = ("auto", "euclidean", "geodesic", "hops", "diffusion", "potential")


@dataclass(frozen=True)
class Pair:
    """The usable cells of both sides, and where they stand among all cells."""

    query: Side
    reference: Side
    rows: Ints
    columns: Ints
    shape: tuple[int, int]
    #: In Wasserstein mode, the true cost where the sides' values only approximate it.
    cost: CrossCost | None = None


def read_pair(
    x: Any,
    y: Any,
    *,
    mode: str,
    shared: Any,
    cost: Any,
    metric: Any,
    positions: Any,
    weights: Any,
    labels: Any,
    batches: Any,
    rng: np.random.Generator,
) -> Pair:
    """Check the arguments of `match` that describe cells."""
    metrics = per_side("metric", metric)
    _check_combination(mode, metrics, x, y, shared, cost)
    for name, values, own in zip(_NAMES, (x, y), metrics, strict=True):
        if own == "precomputed":
            arrays.require_complete(f"the {name}", values)
    cost = None if cost is None else arrays.as_matrix("cost", cost)
    if mode == "wasserstein" and cost is not None:
        x, y = (np.zeros(len(cost)) if x is None else x), (np.zeros(cost.shape[1]) if y is None else y)
    x, y = arrays.as_matrix("The query", x), arrays.as_matrix("The reference", y)
    shape = len(x), len(y)
    (rows, a), (columns, b) = map(arrays.read_weights, _NAMES, per_side("weights", weights), shape)
    cross = None if cost is None else matrix_cost(cost, shape, rows, columns)

    if mode != "wasserstein":
        values = list(map(_own_values, _NAMES, (x, y), (rows, columns), metrics))
    else:
        if cross is None:
            values = _one_space("In Wasserstein mode the sides", x, y, rows, columns, metrics[0])
            cross = metric_cost(metrics[0], *values) if callable(metrics[0]) else None
        if cross is not None:
            values = factorise(cross, len(rows), len(columns), rng)
        elif metrics[0] in ("cosine", "correlation"):
            values = [_straightened(side, metrics[0], rng) for side in values]
        metrics = "euclidean", "euclidean"

    anchors, known = per_side("labels", labels) if isinstance(labels, tuple) else (None, labels)
    spatial = list(map(_are_positions, per_side("positions", positions), values, metrics))
    anchored = arrays.read_codes("labels[0]", anchors, shape[0], rows)
    codes, batches = per_side("batches", batches) if isinstance(batches, tuple) else (None, batches)
    samples = _read_samples(codes, mode, shape[0], rows)
    query = Side(values[0], a, metrics[0], labels=anchored, batches=samples, positions=spatial[0])
    reference = Side(
        values[1],
        b,
        metrics[1],
        labels=arrays.read_codes("The reference's labels", known, shape[1], columns),
        batches=arrays.read_codes("batches", batches, shape[1], columns),
        positions=spatial[1],
    )
    _check_anchors(query.labels, reference.labels)
    if mode != "fused":
        return Pair(query, reference, rows, columns, shape, cross)
    if any(side.batches is not None and side.metric == "precomputed" for side in (query, reference)):
        raise ValueError(
            "Batches are corrected in coordinates, not in precomputed distances. Leave them out."
        )
    if cross is None:
        xs, ys = _read_shared(shared, shape, rows, columns)
    else:
        xs, ys = factorise(cross, len(rows), len(columns), rng)
    return Pair(replace(query, shared=xs), replace(reference, shared=ys), rows, columns, shape)


def with_measurements(pair: Pair, counts: Any, quality: Any) -> Pair:
    """The pair with the arguments `counts` and `quality` of `match`."""
    used = pair.rows, pair.columns
    read = partial(arrays.read_counts, signed=pair.query.shared is not None)
    matrices = list(map(read, _NAMES, per_side("counts", counts), pair.shape, used))
    if len({None if matrix is None else matrix.shape[1] for matrix in matrices}) > 1:
        raise ValueError(
            "counts takes a (query, reference) tuple of matrices with the same genes as columns."
        )
    qualities = map(arrays.read_quality, _NAMES, per_side("quality", quality), pair.shape, used)
    query, reference = (
        replace(side, counts=matrix, quality=own)
        for side, matrix, own in zip((pair.query, pair.reference), matrices, qualities, strict=True)
    )
    return replace(pair, query=query, reference=reference)


def _check_combination(mode: str, metrics: tuple[Any, Any], x: Any, y: Any, shared: Any, cost: Any) -> None:
    for metric in metrics:
        if not callable(metric):
            require_choice("metric", split_gamma(metric)[0], ("auto", *METRICS))
    if (x is None or y is None) and not (mode == "wasserstein" and cost is not None):
        raise TypeError('Give both x and y. Only mode="wasserstein" with cost= can do without them.')
    if mode == "fused" and (shared is None) == (cost is None):
        raise ValueError(
            'mode="fused" needs one way to compare cells across the sides: shared=(xs, ys) or cost=. '
            'With neither, use mode="gromov".'
        )
    if (mode != "fused" and shared is not None) or (mode == "gromov" and cost is not None):
        raise ValueError(f'mode="{mode}" would ignore shared= or cost=. Leave it out, or use mode="fused".')
    own = [values for values, metric in zip((x, y), metrics, strict=True) if metric == "precomputed"]
    if isinstance(shared, tuple) and any(side is values for side in shared for values in own):
        raise ValueError(
            'Precomputed distances lie within one side, so mode="fused" cannot compare cells across the '
            'sides by them. Give shared coordinates, as scmrec.pp.mrec_prepare does, or use mode="gromov".'
        )
    if mode == "wasserstein" and metrics[0] != metrics[1]:
        raise ValueError('mode="wasserstein" measures across the sides, so it takes one metric, not two.')
    if mode == "wasserstein" and not (callable(metrics[0]) or metrics[0] in _CROSS_METRICS):
        raise ValueError(
            f'metric="{metrics[0]}" gives distances within one side, which mode="wasserstein" does not use. '
            'Use mode="gromov" or "fused", or give a matrix across the sides as cost=.'
        )


def _read_samples(samples: Any, mode: str, n_cells: int, rows: Ints) -> Ints | None:
    """The codes of the query's samples; None if it is one."""
    if samples is not None and mode == "gromov":
        raise ValueError(
            'A query of several samples needs features that link the sides, and mode="gromov" uses none. '
            "Leave the query's batch_key (or batches) out, or align each sample by itself."
        )
    codes = arrays.read_codes("batches[0]", samples, n_cells, rows)
    return codes if codes is not None and np.ptp(codes) else None


def _are_positions(option: Any, values: Floats, metric: Any) -> bool:
    if option not in ("auto", True, False):
        raise ValueError(f'positions={option!r} is not known. Give True, False or "auto".')
    return values.shape[1] <= _SPACE and metric != "precomputed" if option == "auto" else bool(option)


def _check_anchors(anchors: Ints | None, labels: Ints | None) -> None:
    if anchors is not None and (labels is None or not np.isin(anchors[anchors >= 0], labels).all()):
        raise ValueError("An anchor has a label that no usable reference cell has. Leave that anchor out.")


def _own_values(name: str, matrix: Floats, used: Ints, metric: Any) -> Floats:
    if metric == "precomputed":
        return arrays.distance_matrix(f"the {name}", matrix, used)
    return arrays.coordinates({f"The {name}": _take(matrix, used)}, movable=_is_movable(metric))[0]


def _one_space(what: str, x: Floats, y: Floats, rows: Ints, columns: Ints, metric: Any) -> list[Floats]:
    arrays.require_one_width(what, x, y)
    sides = {"The query": _take(x, rows), "The reference": _take(y, columns)}
    return arrays.coordinates(sides, movable=_is_movable(metric))


def _read_shared(shared: Any, shape: tuple[int, int], rows: Ints, columns: Ints) -> list[Floats]:
    if not isinstance(shared, tuple | list) or len(shared) != 2:
        raise ValueError("shared takes a tuple: (the query's coordinates, the reference's coordinates).")
    xs, ys = (arrays.as_matrix("shared", side) for side in shared)
    if (len(xs), len(ys)) != shape:
        raise ValueError(f"shared has {len(xs)} and {len(ys)} rows. Give one for each cell: {shape}.")
    return _one_space("The shared coordinates", xs, ys, rows, columns, "euclidean")


def _straightened(values: Floats, metric: str, rng: np.random.Generator) -> Floats:
    """Coordinates whose Euclidean distance is the metric."""
    geometry = build_geometry(values, metric, rng)
    assert isinstance(geometry, Points)
    return geometry.coordinates


def _is_movable(metric: Any) -> bool:
    return split_gamma(metric)[0] in _MOVABLE_METRICS


def _take(matrix: Floats, used: Ints) -> Floats:
    return matrix if len(used) == len(matrix) else matrix[used]
