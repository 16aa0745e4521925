"""The choice among local optima, and what the others say of it."""

from dataclasses import dataclass

import numpy as np

from scmrec._types import Bools, Floats

# The evidence, in nats, at which a registration is as likely chance as not, and how sharply that changes.
# Unrelated slices reach about this by their broad patterns, and with few probes `_NOISE / sqrt(probes)`.
_CHANCE, _NOISE, _SHARPNESS = 0.55, 6.5, 8
# A free scale gives chance this much more.
_FREE_SCALE = 1.5
# Another optimum is a rival from this share of the best evidence.
_RIVAL = 0.8
# The halves of a real section differ by how it was cut and mounted. So a mirror image is a rival from a
# lesser share, if it has this many times the evidence of chance and of all further optima.
_MIRRORED_RIVAL, _STANDS_OUT = 0.45, 1.5


@dataclass(frozen=True)
class Choice:
    """The optimum to keep."""

    index: int
    evidence: float
    #: The probability that it fits by more than chance.
    significance: float
    #: That, times 1 less the share of its evidence that a rival has.
    stability: float
    doubts: tuple[str, ...]


def choose(evidence: Floats, information: Floats, mirrored: Bools, n_probes: int, *, scaling: bool) -> Choice:
    """Choose among distinct optima, which come in falling order of evidence."""
    chance = np.hypot(_CHANCE, _NOISE / n_probes**0.5) * (_FREE_SCALE if scaling else 1)
    odds = (evidence[0] / chance) ** _SHARPNESS
    significance = float(odds / (1 + odds))
    if significance < 0.5:
        return Choice(0, float(evidence[0]), significance, significance, (_unrelated(evidence[0]),))
    shares = evidence / evidence[0]
    rivals = shares >= _RIVAL
    background = evidence[2:].max(initial=chance)
    rivals |= (mirrored != mirrored[0]) & (shares >= _MIRRORED_RIVAL) & (evidence > _STANDS_OUT * background)
    # Few sections are mounted face down, so a mirror image must fit better, and not just overlap more.
    upright = np.flatnonzero(rivals & ~mirrored & (information >= _RIVAL * information[0]))
    index = int(upright[0]) if len(upright) else 0
    rivals[index] = False
    shares = evidence / evidence[index]
    doubts = []
    if (flipped := rivals & (mirrored != mirrored[index])).any():
        doubts.append(_symmetric(shares[flipped].max(), mirrored[index]))
    if (turned := rivals & (mirrored == mirrored[index])).any():
        doubts.append(_ambiguous(shares[turned].max()))
    stability = significance * max(0.0, 1 - float(shares[rivals].max(initial=0)))
    return Choice(index, float(evidence[index]), significance, stability, tuple(doubts))


def _unrelated(evidence: float) -> str:
    return (
        "The slices look unrelated: no placement makes their expression agree by more than chance "
        f"(evidence {evidence:.2f}), so the registration means little. Check that they show the same part "
        "of a tissue, and that the positions belong to these cells. If their units differ, use "
        'transform="similarity".'
    )


def _symmetric(share: float, mirrored: bool) -> str:
    return (
        f"The tissue looks symmetric: a mirror image fits as well, with {share:.0%} of this registration's "
        f"evidence, so left and right may be swapped. The query was {'' if mirrored else 'not '}mirrored. "
        "If you know whether one section lies face down, say so with mirror=True or mirror=False."
    )


def _ambiguous(share: float) -> str:
    return (
        f"The registration is ambiguous: another placement of the query has {share:.0%} of its evidence, as "
        "when a tissue is round, striped or repeats itself. Check it with scmrec.pl.mrec_registration, and "
        "crop the larger slice to the part that both show."
    )
