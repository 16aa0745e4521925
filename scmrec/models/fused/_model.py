"""Fused mode: match parts on links and geometry together, then embed every cell."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from scmrec._blocks import map_rows, parallel_map
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import barycentric_projection
from scmrec._types import Floats
from scmrec.models._clusters import agreement
from scmrec.models.fused._check import check_match
from scmrec.models.fused._embedding import embed_cells
from scmrec.models.fused._links import are_too_few, link_scales, link_weight
from scmrec.models.fused._mixture import fit_mixture
from scmrec.models.fused._pairing import Pairing, pair_up
from scmrec.models.fused._plan import match_parts
from scmrec.models.fused._sides import SampledSide, sample_side

#: Embeds the sides by their geometry, with these comparable coordinates in its cost.
ByGeometry: TypeAlias = Callable[[Floats, Floats], JointEmbedding]

#: The weight of the Gromov term. Accuracy on RNA against ATAC and protein is level from 0.1 to 0.5.
ALPHA = 0.3
_STABLE = 0.6
_WEAK = (
    "The linked features hardly bear the match out: the query is of one type that they cannot place, or does "
    "not correspond to the reference. Align it together with other types, give more links=, or label a few "
    "cells and name that column with anchors=."
)
_UNRELATED = (
    "The comparable coordinates vary independently of a side's own, so links and geometry cannot support "
    "each other. Check that shared= has the rows of x and y, in their order."
)


def fit(sides: Sequence[Side], rng: np.random.Generator) -> list[SampledSide]:
    """Each side's sample, in denoised coordinates. A side's result holds nothing of the others."""
    return list(parallel_map(lambda job: sample_side(*job), zip(sides, rng.spawn(len(sides)), strict=True)))


def align(
    x: SampledSide, y: SampledSide, settings: Settings, rng: np.random.Generator, *, by_geometry: ByGeometry
) -> JointEmbedding:
    """Embed a query `x` and a reference `y` that have coordinates of their own, and comparable ones."""
    alpha = ALPHA if settings.alpha is None else settings.alpha
    if alpha == 0:
        return JointEmbedding(x.all_shared, y.all_shared, geometries=(x.geometry, y.geometry))
    pairing = pair_up(x, y, settings, rng)
    if are_too_few(pairing):
        lead, joint = "geometry", _led_by_geometry(pairing, alpha, by_geometry)
    else:
        lead, joint = "links", _led_by_links(pairing, alpha, settings)
    return replace(
        joint,
        geometries=(x.geometry, y.geometry),
        notes={**joint.notes, "alpha": alpha, "led_by": lead, "link_precision": pairing.precision},
        doubts=joint.doubts + (() if pairing.related else (_UNRELATED,)),
    )


def _led_by_links(pairing: Pairing, alpha: float, settings: Settings) -> JointEmbedding:
    """Each cell starts from the mean of its parts' plans, and a mixture refines that."""
    match = match_parts(pairing, alpha, settings)
    trials = pairing.by_cell(match.plan)
    masses, responsibilities = pairing.x.sample.masses, trials.mean(axis=0)
    projected = barycentric_projection(trials, pairing.reference_parts.scaled().centres)
    stability = min(float(masses @ agreement(projected, np.roll(projected, 1, axis=0)).mean(axis=0)), 1.0)
    weight = link_weight(pairing, alpha)
    x_scale, y_scale = (scale.then(weight) for scale in link_scales(pairing, masses @ responsibilities))
    mixture, check = fit_mixture(pairing, match), check_match(pairing, match)
    return replace(
        embed_cells(pairing, mixture, (x_scale, y_scale), check),
        stability=stability,
        notes={"posterior": float(not (settings.balance or pairing.is_precise))},
        doubts=_doubts(stability) + ((_WEAK,) if check.soundness < 0.5 else ()),
    )


def _led_by_geometry(pairing: Pairing, alpha: float, by_geometry: ByGeometry) -> JointEmbedding:
    """The search of Gromov mode, with the links in its cost and beside its result."""
    scales = link_scales(pairing, pairing.reference_parts.masses)
    # Points with a mean square of a half have a mean distance of about 1, as in the Gromov term.
    xs, ys = (
        scale.then(0.5**0.5)(side.all_shared)
        for scale, side in zip(scales, (pairing.x, pairing.y), strict=True)
    )
    joint = by_geometry(xs, ys)
    x, y = map(_beside, (joint.x, joint.y), (xs, ys), [link_weight(pairing, alpha)] * 2)
    return replace(joint, x=x, y=y)


def _beside(own: Floats, shared: Floats, weight: float) -> Floats:
    return map_rows(lambda rows: np.hstack([own[rows], weight * shared[rows]]), *own.shape)


def _doubts(stability: float) -> tuple[str, ...]:
    if stability >= _STABLE:
        return ()
    return (
        f"The match is unstable (stability {stability:.2f}): with the query cut into other parts, much of it "
        "goes elsewhere. Label a few query cells and name that column with anchors=, or give more links=.",
    )
