"""Refinement where one side is a rigid copy of the other: the rotation that pairs cell with cell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scmrec._blocks import map_rows, parallel_map, row_blocks, sample_rows
from scmrec._joint import JointEmbedding
from scmrec._linalg import principal_variances, squared_norms
from scmrec._types import Floats, Ints
from scmrec.graph import neighbors
from scmrec.models.gromov._views import ClusteredSide

# A copy spreads alike along its principal axes. Samples of a few thousand cells differ by up to this.
_SPREAD_TOLERANCE = 0.08
_WIDEST = 512
# An axis with under this share of the variance holds only rounding.
_FLAT = 1e-6
# A cell has found its copy if the next reference cell is this many times further. Among unrelated
# cells the median of that factor is 2 on a line, and less in more dimensions.
_SHARP = 2.5
# Above this many reference cells only the axes give a motion, which is checked but not improved.
_LARGE = 2**14
_PROBES = 256
_LARGE_PROBES = 48
_ROUNDS = 30
# A copy locks in within a few rounds; two samples of one shape creep on by a percent or so.
_LEAST_GAIN = 0.02
# Two fits are other_optima if neither's error is this many times the other's; float32 blurs smaller errors.
_RIVAL = 1.5
_ROUNDING = 1e-4


@dataclass(frozen=True)
class _Fit:
    """The map `x @ turn + shift` between the standard frames, and what the probes find under it."""

    turn: Floats
    shift: Floats
    partners: Ints
    #: Each probe's distances to its two nearest reference cells.
    gaps: Floats

    @property
    def error(self) -> float:
        return float(np.minimum(self.gaps[:, 0], 1).mean()) + _ROUNDING


def procrustes(
    x: ClusteredSide, y: ClusteredSide, plans: list[Floats], rng: np.random.Generator, *, by_axes: bool
) -> JointEmbedding | None:
    """Both sides in the reference's coordinates, if a rigid motion gives most query cells a clear partner.

    The motion starts from each plan between the parts and, with `by_axes`, from the sides' own axes.
    """
    u, v = (side.frames[0](side.points[side.sample.rows]) for side in (x, y))
    if min(len(u), len(v)) < 2 or max(u.shape[1], v.shape[1]) > _WIDEST or not _spread_alike(u, v):
        return None
    large = len(y.points) > _LARGE
    starts = _by_axes(x, y, u, v) if by_axes else []
    starts += [] if large else [_by_plan(x.clusters.means(u), y.clusters.means(v), plan) for plan in plans]
    probes = u[sample_rows(len(u), _LARGE_PROBES if large else max(_PROBES, u.shape[1]), rng)]
    tried = parallel_map(lambda start: _improve(probes, y, *start, 0 if large else _ROUNDS, rng), starts)
    fits = [fit for fit in tried if np.mean(_SHARP * fit.gaps[:, 0] < fit.gaps[:, 1]) > 0.6]
    if not fits:
        return None
    best = min(fits, key=lambda fit: fit.error)
    other_optima = np.array([fit.partners for fit in fits if fit.error < _RIVAL * best.error])
    stability = float((np.unique(other_optima, axis=0) == best.partners).mean())
    return JointEmbedding(
        map_rows(lambda rows: x.frames[0](x.points[rows]) @ best.turn + best.shift, *x.points.shape),
        map_rows(lambda rows: y.frames[0](y.points[rows]), *y.points.shape),
        # As blurred as the copy is noisy; for an exact copy, just enough to tell the closest cells apart.
        bandwidth=max(best.error**2 / 2, float(np.ptp(np.square(best.gaps), axis=1).min()) / 32),
        max_partners=4,
        stability=stability,
        agreement=np.full(len(x.points), stability, np.float32),
    )


def _spread_alike(u: Floats, v: Floats) -> bool:
    spreads = np.zeros((2, _WIDEST))
    for spread, points in zip(spreads, (u, v), strict=True):
        variances = principal_variances(points)[0]
        spread[: len(variances)] = np.sqrt(variances)
    return bool(np.linalg.norm(spreads[0] - spreads[1]) < _SPREAD_TOLERANCE)


def _by_axes(x: ClusteredSide, y: ClusteredSide, u: Floats, v: Floats) -> list[tuple[Floats, Floats]]:
    """The motion that lays principal axis on principal axis, and its mirror image in the least skewed one."""
    (x_mean, x_axes, x_size, skews), (y_mean, y_axes, y_size, _) = _axes(x, u), _axes(y, v)
    rank = min(x_axes.shape[1], y_axes.shape[1])
    mirror = np.where(np.arange(rank) == skews[:rank].argmin(), -1, 1)
    turns = (x_axes[:, :rank] * signs @ y_axes[:, :rank].T * (y_size / x_size) for signs in (1, mirror))
    return [(turn.astype(np.float32), (y_mean - x_mean @ turn).astype(np.float32)) for turn in turns]


def _axes(side: ClusteredSide, sample: Floats) -> tuple[Floats, Floats, float, Floats]:
    """The mean, the axes turned along their skew, the size and the skews, of all cells but outliers.

    The axes are principal with each cell weighted by its radius, which sets them for whitened data too.
    """
    reach, blocks = 4 * squared_norms(sample).max(), row_blocks(*side.points.shape)

    def total(term: Callable[[Floats], Floats]) -> Floats:
        def of(rows: slice) -> Floats:
            block = side.frames[0](side.points[rows])
            return term(block[squared_norms(block) <= reach]).astype(np.float64)

        return np.asarray(sum(parallel_map(of, blocks)))

    def scatter(block: Floats) -> Floats:
        block -= mean
        return np.asarray(block.T * np.sqrt(squared_norms(block)) @ block)

    def skew(block: Floats) -> Floats:
        scores = (block - mean) @ axes
        return np.asarray(np.einsum("ij,ij->j", scores * scores, scores))

    sums = total(lambda block: np.r_[len(block), block.sum(axis=0)])
    mean = (sums[1:] / sums[0]).astype(np.float32)
    spreads, axes = np.linalg.eigh((total(scatter) / sums[0]).astype(np.float32))
    third = total(skew)
    skews = np.where(spreads > _FLAT, np.abs(third) / np.maximum(spreads, _FLAT) ** 1.5, np.inf)
    return mean, (axes * np.where(third < 0, -1, 1))[:, ::-1], float(np.cbrt(spreads.sum())), skews[::-1]


def _by_plan(u: Floats, v: Floats, plan: Floats) -> tuple[Floats, Floats]:
    """Procrustes: the motion that brings the points `u` nearest to their partners among `v`."""
    u_mean, v_mean = plan.sum(axis=1) @ u, plan.sum(axis=0) @ v
    left, _, right = np.linalg.svd((u - u_mean).T @ plan @ (v - v_mean), full_matrices=False)
    return left @ right, v_mean - u_mean @ left @ right


def _improve(
    probes: Floats, y: ClusteredSide, turn: Floats, shift: Floats, rounds: int, rng: np.random.Generator
) -> _Fit:
    """Alternate between each probe's nearest reference cell and the motion, while that gains."""
    fit = _Fit(turn, shift, *_two_nearest(probes @ turn + shift, y, rng))
    for _ in range(rounds):
        # Clear matches count for more.
        trust = 1.01 - fit.gaps[:, 0] / np.maximum(fit.gaps[:, 1], np.float32(1e-30))
        turn, shift = _by_plan(probes, y.frames[0](y.points[fit.partners]), np.diag(trust / trust.sum()))
        better = _Fit(turn, shift, *_two_nearest(probes @ turn + shift, y, rng))
        if better.error > (1 - _LEAST_GAIN) * fit.error:
            break
        fit = better
    return fit


def _two_nearest(probes: Floats, y: ClusteredSide, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each probe's nearest reference cell, and its distances to the nearest two."""

    def among(rows: slice) -> tuple[Ints, Floats]:
        # With so few queries, or so few points, the search is exact and draws nothing.
        cells, gaps = neighbors(y.frames[0](y.points[rows]), 2, queries=probes, rng=rng)
        return cells + rows.start, gaps

    found = list(parallel_map(among, row_blocks(len(y.points), 1, _LARGE)))
    cells, gaps = np.hstack([each[0] for each in found]), np.hstack([each[1] for each in found])
    order = np.argsort(gaps, axis=1, kind="stable")[:, :2]
    return np.take_along_axis(cells, order, axis=1)[:, 0], np.take_along_axis(gaps, order, axis=1)
