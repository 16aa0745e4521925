"""Fused mode: match parts on links and geometry together, then place every cell."""

from dataclasses import dataclass, replace

import numpy as np

from scmrec._blocks import map_rows, parallel_map
from scmrec._types import Floats
from scmrec.recursion._fuse_links import are_calibrated, are_too_few, exactness, precision
from scmrec.recursion._fuse_mixture import fit_mixture
from scmrec.recursion._fuse_places import Scale, place_cells
from scmrec.recursion._fuse_sides import Grouping, Sketch, group, sketch, spread
from scmrec.recursion._fuse_top import Links, closeness, match_parts
from scmrec.recursion._gromov import place_gromov
from scmrec.recursion._inputs import Settings, Side
from scmrec.recursion._placement import Placement
from scmrec.recursion._search import Cloud, agreement, images

_ALPHA = 0.3
# The query is partitioned and matched this many times, and each cell takes the mean of its parts' plans.
_TRIALS = 3
# Even links that are noise to a single cell must take over as alpha goes to 0.
_LEAST_PRECISION = 0.01
_STABLE = 0.6


def place_fused(query: Side, reference: Side, settings: Settings, rng: np.random.Generator) -> Placement:
    """Place two sides that have coordinates of their own, and comparable ones."""
    assert query.shared is not None
    assert reference.shared is not None
    alpha = _ALPHA if settings.alpha is None else settings.alpha
    settings = replace(settings, alpha=alpha)
    if alpha == 1:
        return place_gromov(replace(query, shared=None), replace(reference, shared=None), settings, rng)
    x, y = parallel_map(lambda job: sketch(*job), zip((query, reference), rng.spawn(2), strict=True))
    notes: dict[str, str | float] = {"alpha": alpha}
    if alpha == 0:
        return Placement(query.shared, reference.shared, geometries=(x.geometry, y.geometry), notes=notes)

    top = _Top.of(x, y, reference, settings, rng)
    notes["link_precision"] = top.links.precision
    if are_too_few(top.ours[0], top.theirs, top.links):
        placement = _led_by_geometry(query, reference, top, settings, rng)
        return replace(placement, notes={**placement.notes, **notes, "led_by": "geometry"})
    placement = _led_by_links(query, reference, top, settings)
    return replace(placement, geometries=(x.geometry, y.geometry), notes=notes | {"led_by": "links"})


@dataclass(frozen=True)
class _Top:
    """Both sides in parts: the reference once, and the query once for each trial."""

    x: Sketch
    y: Sketch
    ours: list[Grouping]
    theirs: Grouping
    links: Links
    #: The reference's label codes, in the order of the last columns of its centres.
    codes: "np.ndarray[tuple[int, ...], np.dtype[np.integer]]"

    @classmethod
    def of(
        cls, x: Sketch, y: Sketch, reference: Side, settings: Settings, rng: np.random.Generator
    ) -> "_Top":
        codes = np.unique(y.sample.labels)[: 0 if reference.labels is None else None]
        precise = precision(x, y)
        sides = [y] + [x] * (1 if hasattr(settings.matcher, "max_points") else _TRIALS)

        def parts(job: tuple[Sketch, np.random.Generator]) -> Grouping:
            marks = job[0].sample.labels[:, None] == codes[: None if job[0] is y else 0]
            return group(job[0], marks.astype(np.float32), precise, settings, job[1])

        theirs, *ours = parallel_map(parts, zip(sides, rng.spawn(len(sides)), strict=True))
        return cls(x, y, ours, theirs, Links(precise, are_calibrated(x, y, ours[0], theirs)), codes)

    def allowed(self) -> Floats | None:
        """For each cell of the query's sample, 0 at the reference parts that lack its anchor's label."""
        anchors = self.x.sample.labels[:, None]
        anchored = (anchors == self.codes) & (anchors >= 0)
        if not anchored.any():
            return None
        shares = self.theirs.centres[:, -len(self.codes) :]
        has_label = (shares >= shares.max(axis=0) / 2).astype(np.float32)
        return np.where(anchored.any(axis=1, keepdims=True), anchored @ has_label.T, np.float32(1))

    def scales(self, matched: Floats, alpha: float) -> tuple[Scale, Scale]:
        """Maps of the comparable coordinates onto one origin, with the size that their weight asks for."""
        x, y = self.x, self.y
        masses = y.sample.masses * (matched / self.theirs.masses)[self.theirs.members]
        theirs = Scale.of(y.shared, y.sample.masses if self.links.as_given else masses)
        ours = theirs if self.links.as_given else Scale.of(x.shared, x.sample.masses)
        weight = max(self.links.precision, _LEAST_PRECISION) * exactness(ours(x.shared), theirs(y.shared), y)
        factor = (weight * (1 - alpha) / alpha) ** 0.5
        return ours.times(factor), theirs.times(factor)


def _led_by_links(query: Side, reference: Side, top: _Top, settings: Settings) -> Placement:
    x, theirs, allowed = top.x, top.theirs, top.allowed()
    plans = parallel_map(
        lambda ours: match_parts(ours, theirs, top.links, _misses(ours, allowed), settings), top.ours
    )
    trials = [
        (plan / plan.sum(axis=1, keepdims=True))[ours.members]
        for plan, ours in zip(plans, top.ours, strict=True)
    ]
    shares = np.mean(trials, axis=0)
    sent = images(np.stack(trials), Cloud(theirs.centres, theirs.masses).scaled().centres)
    stability = float(x.sample.masses @ agreement(sent, np.roll(sent, 1, axis=0)).mean(axis=0))

    centre = Scale.of(x.shared, x.sample.masses)
    cells = np.hstack([x.own, centre(x.shared)])
    noise = top.ours[0].radius / (spread(top.ours[0].centres, top.ours[0].masses) or 1.0)
    mixture = fit_mixture(cells, x.sample.masses, shares, theirs, noise, allowed)
    scales = top.scales(x.sample.masses @ shares, settings.alpha or _ALPHA)
    placement = place_cells((query, reference), (x, top.y), theirs, top.codes, mixture, centre, scales)
    return replace(
        placement, stability=stability, doubts=() if stability >= _STABLE else (_unstable(stability),)
    )


def _led_by_geometry(
    query: Side, reference: Side, top: _Top, settings: Settings, rng: np.random.Generator
) -> Placement:
    """The search of Gromov mode, with the links in its cost."""
    scales = top.scales(top.theirs.masses, settings.alpha or _ALPHA)
    sides, placed = [], []
    for side, scale in zip((query, reference), scales, strict=True):
        assert side.shared is not None
        sides.append(replace(side, shared=replace(scale, factor=0.5**0.5)(side.shared)))
    placement = place_gromov(sides[0], sides[1], settings, rng)
    for side, scale, own in zip(sides, scales, (placement.x, placement.y), strict=True):
        placed.append(np.hstack([own, side.shared * scale.factor]))
    return replace(placement, x=placed[0], y=placed[1], bandwidth=None)


def _misses(ours: Grouping, allowed: Floats | None) -> Floats | None:
    """From 0 to 1, how far each pair of parts goes against the anchors in and around the query's part."""
    if allowed is None:
        return None
    anchored = np.flatnonzero(allowed.min(axis=1) == 0)
    near = closeness(ours, 1.0)[:, ours.members[anchored]]
    return np.asarray(
        near @ (1 - allowed[anchored]) / np.maximum(near.sum(axis=1, keepdims=True), 1), np.float32
    )


def _unstable(stability: float) -> str:
    return (
        f"The match is unstable: with the query cut into other parts, only {stability:.0%} of it goes to the "
        "same place. Label a few query cells with anchors=, or give more links=."
    )
