"""Samples of both sides that stand for all cells, in the space where their neighbours mean most."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._linalg import Affine, scatter, whitening, wiener_gains
from scmrec._types import Bools, Floats, Ints
from scmrec.geometry import fit_frame, inliers
from scmrec.graph import nearby, neighbors

#: For each side, which barcodes are cells; None if all are.
IsCell: TypeAlias = tuple[Bools | None, Bools | None]

_POOL = 4096
# A label that is too rare for the pool brings about this many cells of its own.
_PER_LABEL = 32
# The noise is the scatter of so many cells around the mean of so many neighbours.
_NOISE_PROBES, _NOISE_NEIGHBOURS = 256, 10
_RIDGE = 0.6
# The variance of a direction that holds only noise, once whitened, and the weight that it keeps.
_IDLE_VARIANCE, _IDLE_WEIGHT = 0.7, 0.05


@dataclass(frozen=True)
class Pools:
    """Some query and reference cells, whitened by their noise."""

    rows: Ints
    columns: Ints
    frame: Affine
    x: Floats
    y: Floats

    def stand_ins(self, x: Floats, space: Floats, rng: np.random.Generator) -> Ints:
        """For each query cell a nearby cell of the pool, after the map `space`; itself if it is there."""
        found: Ints = np.zeros(len(x), np.intp)
        if len(self.rows) < len(x):
            found = nearby(self.x @ space, x, rng, to_points=self.frame.then(space))
        found[self.rows] = np.arange(len(self.rows))
        return found


def draw_pools(
    joint: tuple[Floats, Floats],
    among: tuple[Bools, Bools],
    labels: tuple[Ints, Ints],
    is_cell: IsCell,
    rng: np.random.Generator,
) -> Pools:
    """Sample `among` each side's rows, with some cells of each of their `labels`, however rare.

    No barcode is drawn that is nearly empty, or empty and so at 0.
    """
    x, y = joint
    rows, columns = (
        np.flatnonzero(wanted if cells is None or not (wanted & cells).any() else wanted & cells)
        for wanted, cells in zip(among, is_cell, strict=True)
    )
    rows, columns = (each[_draw(own[each], rng)] for each, own in zip((rows, columns), labels, strict=True))
    if (filled := y[columns].any(axis=1)).any():
        columns = columns[filled]
    frame = fit_frame([x[rows], y[columns]], rng)
    # Among a few cells, neighbours are of other types, and their differences are no noise.
    weights = [min(len(each), _NOISE_PROBES) for each in (rows, columns)]
    noise = np.average([_noise(frame(side), rng) for side in (x[rows], y[columns])], axis=0, weights=weights)
    frame = frame.then(whitening(noise, _RIDGE))
    return Pools(rows, columns, frame, frame(x[rows]), frame(y[columns]))


def signal(*sides: Floats) -> Floats:
    """The map that turns down the directions in which these whitened cells vary no more than noise."""
    cells = [side[inliers(side)] for side in sides]
    variances, axes = np.linalg.eigh(np.mean([scatter(side - side.mean(axis=0)) for side in cells], axis=0))
    weights = wiener_gains(variances, _IDLE_VARIANCE, _IDLE_WEIGHT**2)
    # Beside any other, idle directions add next to nothing to a distance but its cost.
    kept = (weights > _IDLE_WEIGHT**2) | (weights.max() <= _IDLE_WEIGHT)
    return np.asarray((axes * weights**0.75)[:, kept], np.float32)


def _draw(labels: Ints, rng: np.random.Generator) -> Ints:
    """An even sample, and further cells of the labels that it would all but miss."""
    rows = sample_rows(len(labels), _POOL, rng)
    if len(rows) == len(labels):
        return rows
    places = labels.astype(np.intp) + 1
    sizes = np.bincount(places)
    wanted = min(_PER_LABEL, _POOL / np.count_nonzero(sizes))
    chances = wanted / np.maximum(sizes, 1) - _POOL / len(labels)
    rare = np.flatnonzero((chances > 0)[places])
    return np.union1d(rows, rare[rng.random(len(rare)) < chances[places[rare]]])


def _noise(points: Floats, rng: np.random.Generator) -> Floats:
    points = points[inliers(points)]
    probes = points[sample_rows(len(points), _NOISE_PROBES, rng)]
    return scatter(
        probes - points[neighbors(points, _NOISE_NEIGHBOURS, queries=probes, rng=rng)[0]].mean(axis=1)
    )
