"""The transform between two slices, fitted from coarse to fine."""

from dataclasses import dataclass

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._inputs import Side
from scmrec._linalg import Affine
from scmrec.models.spatial._choice import Choice, choose
from scmrec.models.spatial._field import one_a_voxel
from scmrec.models.spatial._level import Comparison, Level
from scmrec.models.spatial._motions import Motions, distinct, refine
from scmrec.models.spatial._search import find_scale, search
from scmrec.models.spatial._slice import Slice, sample_tissue, spatial_components
from scmrec.models.spatial._transform import Transform
from scmrec.models.spatial._warp import fit_warp

# Optima that go on to the second level, and the coarse pitches by which they must differ.
_FINALISTS, _APART = 6, 2.0


@dataclass(frozen=True)
class Registration:
    """All that was learnt of a pair of slices."""

    transform: Transform
    choice: Choice
    #: The maps of the query's and the reference's positions to the frames of the fields.
    frames: tuple[Affine, Affine]
    #: The finest level, and how its fields compare under the transform.
    level: Level
    comparison: Comparison
    #: The distance between neighbouring cells of the sparser slice, in the reference's units.
    spacing: float
    notes: dict[str, str | float]


def fit(
    query: Side, reference: Side, kind: str, mirror: bool | None, rng: np.random.Generator
) -> Registration:
    """Register two sides whose `values` are positions, and whose `shared` coordinates are expression."""
    measured, frames = _slices(query, reference, rng)
    scaling = kind != "rigid"
    if scaling:
        x, y = spatial_components(measured, paired=True)
        scale = find_scale(x, y, mirror, rng)
        measured, frames = [measured[0].scaled(scale), measured[1]], (frames[0].then(scale), frames[1])
    motion, choice = _place(measured, mirror, rng, scaling=scaling)
    # Paired axes would pass part of a shift off as a batch effect, so the refinement has common ones.
    x, y = spatial_components(measured, paired=False)
    levels = _pyramid(x, y)
    for level in levels[1:]:
        motion = refine(motion, level, scaling=scaling)[0]
    transform = Transform.of(motion.linear[0], motion.shift[0])
    if kind == "smooth":
        transform = fit_warp(transform, levels, rng)
    comparison = levels[-1].compare(transform(levels[-1].probes)[None])
    transform = transform.between(*frames)
    notes: dict[str, str | float] = {
        "evidence": choice.evidence,
        "overlap": float(comparison.overlap.mean()),
        "scale": transform.scale,
        "mirrored": bool(motion.mirrored[0]),
    }
    spacing = max(_spacing(x, len(query)), _spacing(y, len(reference))) / float(frames[1].linear)
    return Registration(transform, choice, frames, levels[-1], comparison, spacing, notes)


def _place(
    measured: list[Slice], mirror: bool | None, rng: np.random.Generator, *, scaling: bool
) -> tuple[Motions, Choice]:
    """The best of all motions. They are judged one level below the search, where chance has less room."""
    x, y = spatial_components(measured, paired=True)
    coarse, finer = _pyramid(x, y, at_most=2)
    motions, evidence = search(x, y, mirror, rng, scaling=scaling)
    motions = motions[distinct(motions, evidence, coarse, _APART, _FINALISTS)]
    motions, evidence = refine(motions, finer, scaling=scaling)
    motions = motions[distinct(motions, evidence, coarse, _APART, _FINALISTS)]
    optima = finer.compare(motions(finer.probes))
    # The evidence is a mean over the smaller slice, whichever that is.
    n_probes = min(len(finer.probes), len(one_a_voxel(y.positions, finer.pitch)))
    evidence = optima.evidence * len(finer.probes) / n_probes
    choice = choose(evidence, optima.information, motions.mirrored, n_probes, scaling=scaling)
    return motions[[choice.index]], choice


def _slices(
    query: Side, reference: Side, rng: np.random.Generator
) -> tuple[list[Slice], tuple[Affine, Affine]]:
    """Both slices around the origin, in one unit of about their size, and the maps that put them there."""
    assert query.shared is not None
    assert reference.shared is not None
    rows, columns = sample_tissue(query.values, rng), sample_tissue(reference.values, rng)
    x, y = query.values[rows], reference.values[columns]
    shrink = 1 / float(np.ptp(y, axis=0).max())
    frames = Affine(x.mean(axis=0), shrink), Affine(y.mean(axis=0), shrink)
    slices = [Slice.of(frames[0](x), query.shared[rows]), Slice.of(frames[1](y), reference.shared[columns])]
    return slices, frames


def _pyramid(x: Slice, y: Slice, at_most: int | None = None) -> list[Level]:
    """At least two levels, from the smaller slice's coarsest pitch to the sparser slice's finest."""
    fine = max(x.pitches[1], y.pitches[1])
    coarse = max(min(x.pitches[0], y.pitches[0]), fine)
    n_halvings = max(1, int(np.ceil(np.log2(coarse / fine) - 0.2)))
    pitches = np.geomspace(coarse, fine, n_halvings + 1)[:at_most].tolist()
    return list(parallel_map(lambda pitch: Level.of(x, y, pitch), pitches))


def _spacing(side: Slice, n_cells: int) -> float:
    pitch, n_axes = side.pitches[1], side.positions.shape[1]
    return float(pitch * (len(one_a_voxel(side.positions, pitch)) / n_cells) ** (1 / n_axes))
