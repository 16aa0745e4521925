"""The search over all placements of the query, at the coarsest level."""

import numpy as np

from scmrec._blocks import map_rows, parallel_map
from scmrec._linalg import pairwise_distances, squared_distances
from scmrec._rows import softmax
from scmrec._types import Floats, Ints
from scmrec.models.spatial._field import one_a_voxel
from scmrec.models.spatial._level import Level
from scmrec.models.spatial._motions import Motions, distinct, refine
from scmrec.models.spatial._slice import Slice

# Motions that are drawn, by the number of axes, and that are refined.
_DRAWN, _REFINED = {2: 2048, 3: 8192}, 32
# Bounds the table of distances between the reference's voxels.
_MOST_PARTNERS = 2048
# Drawn motions that differ by fewer pitches than this would be refined to the same one.
_APART = 1.5
# Scales to try, as factors on the one that gives both slices the same size.
_SCALES = 2 ** np.arange(-1.5, 1.6, 0.5)


def search(
    query: Slice, reference: Slice, mirror: bool | None, rng: np.random.Generator, *, scaling: bool
) -> tuple[Motions, Floats]:
    """Local maxima of the evidence, and their evidence. The slices are in about the same units."""
    if query.pitches[0] > reference.pitches[0]:
        # The smaller slice is placed on the larger one, so that few probes are wasted.
        motions, evidence = search(reference, query, mirror, rng, scaling=scaling)
        return motions.inverse(), evidence
    level = Level.of(query, reference, max(query.pitches[0], reference.pitches[1]))
    partners = reference.positions[np.sort(one_a_voxel(reference.positions, level.pitch))[:_MOST_PARTNERS]]
    drawn = _draw(level, partners, mirror, rng)
    evidence = map_rows(
        lambda rows: level.compare(drawn[rows](level.probes)).evidence, len(drawn), 4 * level.own.size
    )
    return refine(drawn[distinct(drawn, evidence, level, _APART, _REFINED)], level, scaling=scaling)


def find_scale(query: Slice, reference: Slice, mirror: bool | None, rng: np.random.Generator) -> float:
    """The factor that takes the query to the reference's units."""
    guesses = list(_SCALES * reference.pitches[0] / query.pitches[0])
    # Equal units are the likeliest, even where one slice is a small part of the other.
    guesses += [1.0] * bool(guesses[0] / 4 < 1 < 4 * guesses[-1])

    def attempt(job: tuple[float, np.random.Generator]) -> tuple[float, float]:
        motions, evidence = search(query.scaled(job[0]), reference, mirror, job[1], scaling=True)
        change = motions.scales
        # A motion that has shrunk a slice sees it at a coarser pitch than the evidence assumes.
        evidence = evidence * np.minimum(change, 1 / change)
        return float(evidence.max()), job[0] * float(change[evidence.argmax()])

    return max(parallel_map(attempt, list(zip(guesses, rng.spawn(len(guesses)), strict=True))))[1]


def _draw(level: Level, partners: Floats, mirror: bool | None, rng: np.random.Generator) -> Motions:
    """Motions that each fit a few pairs of a probe and a partner.

    Each pair is drawn by its fused Gromov-Wasserstein cost with the pairs before it: the two should be
    alike, and as far from the earlier probes as from their partners.
    """
    n_probes, n_axes = level.probes.shape
    n_drawn = _DRAWN[n_axes]
    costs = squared_distances(level.own[:, :-1], level.reference.at(partners)[:, :-1])
    costs /= np.median(costs.min(axis=1)) + 1e-6
    dx, dy = (pairwise_distances((p / level.pitch).astype(np.float32)) for p in (level.probes, partners))
    rows = rng.integers(n_probes, size=(n_drawn, n_axes))
    chances = rng.random(rows.shape)

    def choose(block: slice) -> Ints:
        i, j = rows[block].T, np.empty_like(rows[block].T)
        for new in range(n_axes):
            cost = costs[i[new]]
            for old in range(new):
                cost += (dx[i[old], i[new], None] - dy[j[old]]) ** 2
            j[new] = (softmax(-cost).cumsum(axis=1)[:, :-1] < chances[block, new, None]).sum(axis=1)
        return j.T

    chosen = map_rows(choose, n_drawn, len(partners))
    mirrored = np.arange(n_drawn) % 2 == 1 if mirror is None else np.full(n_drawn, mirror)
    x, y = level.probes[rows], partners[chosen]
    x_mean, y_mean = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
    # Procrustes. So few pairs leave the last axis free, and its sign makes the mirror image.
    left, _, right = np.linalg.svd(np.swapaxes(x - x_mean, 1, 2) @ (y - y_mean))
    left[(np.linalg.det(left @ right) < 0) != mirrored, :, -1] *= -1
    return Motions(left @ right, (y_mean - x_mean @ left @ right)[:, 0])
