"""Stacks of similarity transforms, and their refinement by Gauss-Newton steps."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from scmrec._linalg import squared_norms
from scmrec._types import Bools, Floats, Ints
from scmrec.models.spatial._level import Level

# No step moves a probe by more than a pitch, so this many can cross a slice at the coarsest level.
_STEPS = 12
# Steps end once no probe moves by this share of the pitch.
_SETTLED = 0.02
# Levenberg's damping, in nats for a step of one pitch. It decides only where the tissue is featureless.
_DAMPING = 0.002
# Within one level, a scale stays within this factor of 1: beyond it the two fields are not blurred alike.
_MOST_SCALE = 1.5
# Probes by which two motions are told apart.
_MARKS = 32


@dataclass(frozen=True)
class Motions:
    """The maps `x @ linear[k] + shift[k]`."""

    linear: Floats
    shift: Floats

    def __call__(self, points: Floats) -> Floats:
        return np.asarray(points @ self.linear + self.shift[:, None])

    def __len__(self) -> int:
        return len(self.shift)

    def __getitem__(self, chosen: Ints | Bools | slice | list[int]) -> Self:
        return type(self)(self.linear[chosen], self.shift[chosen])

    @property
    def mirrored(self) -> Bools:
        """Which of the maps make a mirror image."""
        return np.asarray(np.linalg.det(self.linear) < 0)

    @property
    def scales(self) -> Floats:
        """The factor of each map on lengths."""
        return np.asarray(np.abs(np.linalg.det(self.linear)) ** (1 / self.shift.shape[1]))

    def inverse(self) -> Self:
        """The maps back."""
        linear = np.linalg.inv(self.linear)
        return type(self)(linear, -(self.shift[:, None] @ linear)[:, 0])


def refine(motions: Motions, level: Level, *, scaling: bool) -> tuple[Motions, Floats]:
    """Each motion where the residuals are least nearby, and the evidence there."""
    n_axes = level.probes.shape[1]
    eye = np.eye(n_axes)
    turns = [np.outer(a, b) - np.outer(b, a) for a, b in combinations(eye, 2)]
    generators = np.stack(turns + [eye] * scaling)
    linear, shift = motions.linear.copy(), motions.shift.copy()
    moving = np.arange(len(motions))
    for _ in range(_STEPS):
        places = Motions(linear[moving], shift[moving])(level.probes)
        pull, curvature = level.linearise(places)
        centres = places.mean(axis=1, keepdims=True)
        # (motions, probes x axes, parameters): how each parameter moves each probe.
        spins = np.einsum("kna,pab->knbp", places - centres, generators, optimize=True)
        basis = np.concatenate([np.broadcast_to(eye, (*places.shape, n_axes)), spins], axis=-1)
        flat = basis.reshape(len(moving), -1, basis.shape[-1])
        across = np.swapaxes(flat, 1, 2)
        damped = curvature + eye * (_DAMPING / level.pitch**2)
        gradient = across @ pull.reshape(len(moving), -1, 1)
        step = np.linalg.pinv(across @ (damped @ basis).reshape(flat.shape), hermitian=True) @ gradient
        lengths = np.sqrt(squared_norms((flat @ step).reshape(places.shape)).max(axis=1)) / level.pitch
        step = step[..., 0] / np.maximum(lengths, 1)[:, None]
        scales = Motions(linear[moving], shift[moving]).scales
        growth = np.clip(scales * np.exp(scaling * step[:, -1]), 1 / _MOST_SCALE, _MOST_SCALE) / scales
        # Cayley's transform makes an exact rotation of a small one.
        half = np.tensordot(step[:, n_axes : n_axes + len(turns)], turns, 1) / 2
        change = np.linalg.solve(eye - half, eye + half) * growth[:, None, None]
        linear[moving] = linear[moving] @ change
        shift[moving] = ((shift[moving, None] - centres) @ change + centres)[:, 0] + step[:, :n_axes]
        if not len(moving := moving[lengths > _SETTLED]):
            break
    refined = Motions(linear, shift)
    return refined, level.compare(refined(level.probes)).evidence


def distinct(motions: Motions, evidence: Floats, level: Level, apart: float, at_most: int) -> Ints:
    """The best motions that put the probes `apart` pitches from each other's places, the best first."""
    places = motions(level.probes[:_MARKS])
    left = np.argsort(-evidence, kind="stable")
    kept: list[int] = []
    while len(left) and len(kept) < at_most:
        kept.append(left[0])
        left = left[squared_norms(places[left] - places[left[0]]).mean(axis=1) > (apart * level.pitch) ** 2]
    return np.array(kept)
