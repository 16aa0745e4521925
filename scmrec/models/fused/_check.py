"""The absolute check of a match: does each part of the query look like the reference parts that it got?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scmrec._linalg import squared_distances, squared_norms
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.geometry import unit_rows
from scmrec.graph import nearest
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._plan import PartMatch

# The log odds that a part is of a type which the reference lacks are `part_signs` times these weights, plus
# the last number. benchmarks/calibration_links.py fits them.
_WEIGHTS = (8.0, 2.5, 4.0, -9.0)
# A group's typical parts are those whose correlation is within about this of its best.
_TYPICAL = 0.125
# Squared distances under this many part radii, and groups under this share, are all alike.
_NEAR, _SMALL = 0.3, 0.01
# A match whose profiles gain this many nats over no match is as likely sound as not.
_EVEN_FIT = 4.0


@dataclass(frozen=True)
class Check:
    """For each of the query's trials, its parts' centres and their log odds of being of a new type."""

    centres: list[Floats]
    odds: Sequence[Floats]
    #: The probability that the profiles tell where the query belongs.
    soundness: float

    def agreement(self, own: Floats) -> Floats:
        """For query cells, the probability that the reference has their type and that the match is sound."""
        odds = [each[nearest(own, centres)] for each, centres in zip(self.odds, self.centres, strict=True)]
        return np.asarray(self.soundness * expit(-np.mean(odds, axis=0)))


def check_match(pairing: Pairing, match: PartMatch) -> Check:
    """Judge each part of the query, and the match as a whole."""
    odds = np.split(part_signs(pairing, match) @ _WEIGHTS[:-1] + _WEIGHTS[-1], pairing.trial_ends)
    return Check([trial.centres for trial in pairing.query_parts], odds, float(expit(match.fit - _EVEN_FIT)))


def part_signs(pairing: Pairing, match: PartMatch) -> Floats:
    """Three signs, for each query part, that it is not of its group.

    They are how much less than usual its profile correlates with the expected one; the log of its squared
    distance from the group's typical parts; and the log of how much fuller than usual the group is.
    """
    profiles, plan = match.profiles, match.plan
    masses, groups = profiles.masses, plan @ pairing.belongs
    places, radius = (
        np.vstack([t.centres for t in pairing.query_parts]),
        pairing.query_parts[0].inertia + 1e-6,
    )
    near = softmax(np.log(masses) - squared_distances(places, places) / radius)
    expected = (plan - masses @ plan) @ profiles.reference
    correlations = np.sum(unit_rows(near @ profiles.query) * unit_rows(near @ expected), axis=1)
    typical = softmax(np.log(groups @ groups.T * masses + 1e-30) + correlations / _TYPICAL)
    distances = np.log(squared_norms(places - typical @ places) / radius + _NEAR)
    crowding = groups @ np.log(
        (masses @ groups + _SMALL) / (profiles.reference_masses @ pairing.belongs + _SMALL)
    )
    return np.column_stack([masses @ correlations - correlations, distances, crowding - masses @ crowding])
