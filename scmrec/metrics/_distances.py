"""The paper's distances between two sets of cells, on plain arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from scmrec._blocks import workers
from scmrec._checks import as_generator, per_side, require_range
from scmrec._types import Floats, PerSide, Seed
from scmrec.geometry import Geometry, Points, build_geometry
from scmrec.metrics._distortion import Estimate, sampled_distortion
from scmrec.metrics._exact import exact_distortion
from scmrec.metrics._pairs import as_coupling, as_points

_Metric: TypeAlias = PerSide[str | Callable[[Floats, Floats], Floats]]

# Comparing this many matches with one another takes minutes.
_MOST_MATCHES = 200_000


def distortion(
    coupling: Any,
    x: ArrayLike,
    y: ArrayLike,
    *,
    metric: _Metric = "euclidean",
    p: float = 2,
    scaled: bool = True,
    weights: tuple[Floats | None, Floats | None] = (None, None),
    n_pairs: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Estimate:
    """How far a coupling bends distances: `(sum P_ij P_kl |dx_ik - dy_jl|^p)^(1/p)`.

    With `scaled=False` this is the Gromov-Wasserstein value of the coupling, an upper bound on the
    distance of order `p`.

    Parameters
    ----------
    coupling
        A dense or sparse matrix, query by reference, or each query cell's partner (-1 for none).
    x, y
        The query's and the reference's coordinates, or distance matrices with `metric="precomputed"`.
    metric
        As in `scmrec.match`: one for both sides, or a `(query, reference)` tuple.
    p
        The order, at least 1.
    scaled
        Divide each side's distances by their mean over all pairs of its cells.
    weights
        The masses of each side's cells in that mean; equal by default.
    n_pairs
        Estimate from this many matches, drawn by their mass. By default the sum is exact: it runs in
        blocks, and takes time quadratic in the number of cells.
    n_jobs
        Threads; all cores by default.
    rng
        A seed or a generator.

    Returns
    -------
    The `value` and its `standard_error`.
    """
    require_range("p", p, 1)
    if n_pairs is not None:
        require_range("n_pairs", n_pairs, 32, integer=True)
    rng = as_generator(rng)
    with workers(n_jobs):
        plan, gx, gy = _read(coupling, x, y, metric, rng)
        if n_pairs is None and p != 2:
            _require_few(plan, "Estimate it with n_pairs=, or take p=2.")
        return sampled_distortion(plan, gx, gy, n_pairs=n_pairs, rng=rng, p=p, weights=weights, scaled=scaled)


def worst_distortion(
    coupling: Any, x: ArrayLike, y: ArrayLike, *, metric: _Metric = "euclidean", n_jobs: int | None = None
) -> float:
    """The largest `|dx_ik - dy_jl|` over all matches `(i, j)` and `(k, l)`: the paper's `dis(R)`.

    Parameters
    ----------
    coupling, x, y, metric, n_jobs
        As in `distortion`. Every entry above 0 is a match, whatever its mass.

    Returns
    -------
    A distance, in the units of `x` and `y`.
    """
    with workers(n_jobs):
        plan, gx, gy = _read(coupling, x, y, metric, np.random.default_rng(0))
        _require_few(plan, "Give each cell's best partner only, or a subset of the cells.")
        return exact_distortion(plan, gx, gy, np.inf, None)


def gromov_hausdorff_bound(
    coupling: Any, x: ArrayLike, y: ArrayLike, *, metric: _Metric = "euclidean", n_jobs: int | None = None
) -> float:
    """An upper bound on the Gromov-Hausdorff distance: half of `worst_distortion`.

    Parameters
    ----------
    coupling, x, y, metric, n_jobs
        As in `distortion`. The bound holds only if every cell of both sides has a match, so any other
        coupling is refused.

    Returns
    -------
    A distance, in the units of `x` and `y`.
    """
    plan = as_coupling(coupling, len(as_points("x", x)), len(as_points("y", y)))
    n_query, n_reference = (int(np.count_nonzero(plan.sum(axis) == 0)) for axis in (1, 0))
    if n_query or n_reference:
        raise ValueError(
            f"{n_query} query cells and {n_reference} reference cells have no match, so this coupling does "
            "not bound the Gromov-Hausdorff distance. Match with balance=1, or use worst_distortion."
        )
    return worst_distortion(plan, x, y, metric=metric, n_jobs=n_jobs) / 2


def _read(
    coupling: Any, x: ArrayLike, y: ArrayLike, metric: _Metric, rng: np.random.Generator
) -> tuple[csr_array, Geometry, Geometry]:
    # Straight-line distances keep float64, which the engine's own geometries trade for speed.
    metrics: tuple[Any, Any] = per_side("metric", metric)
    gx, gy = (
        Points(points) if name == "euclidean" else build_geometry(points, name, rng)
        for points, name in zip((as_points("x", x), as_points("y", y)), metrics, strict=True)
    )
    return as_coupling(coupling, len(gx), len(gy)), gx, gy


def _require_few(plan: csr_array, cure: str) -> None:
    if plan.nnz > _MOST_MATCHES:
        raise ValueError(
            f"This compares all {plan.nnz:,} matches pairwise, and the limit is {_MOST_MATCHES:,}. {cure}"
        )
