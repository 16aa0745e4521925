"""The absolute check of a match: do the query's clusters show the markers of their groups?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scmrec._types import Bools, Floats, Ints
from scmrec.geometry import unit_rows
from scmrec.models.batch._profiles import Profiles, shares

# The log odds that a cluster is of a type which the reference lacks are `marker_signs` times these weights,
# plus the last number. benchmarks/calibration.py fits them.
_WEIGHTS = (2.8, 4.5, -12.8)
# From these log odds on, a cluster takes no part in the fit of the shift.
_SUSPECT = -3.0
# The markers of a group that each sign reads.
_TOP_MARKERS, _MANY_MARKERS, _GENE_SET = 5, 20, 50
# Unrelated tissues reach a correlation of about 0.5, and an enrichment of 4 standard errors in their fourth
# best group. Each pair holds the value that is as likely as not for related ones, and the scale of the
# change.
_CORRELATION, _ENRICHMENT = (0.54, 0.012), (5.5, 0.3)
_ENRICHED_GROUPS = 4
_FEWEST_CELLS = 3
# A correlation of up to this many standard errors is none.
_BY_CHANCE = 3
_OTHER_TISSUE = (
    "It is probably of another tissue, or of types that the reference lacks. Use one that holds them."
)
_OUT_OF_STEP = (
    "Not even the genes' mean levels agree, so the names may be out of step with the columns, as after "
    "sorting var_names alone. Check that, the values' units, and that both sides are of one tissue."
)


@dataclass(frozen=True)
class Check:
    """How far the genes bear a match out."""

    #: For each cluster, the probability that the reference has its type and that the sides correspond.
    agreement: Floats
    #: The mean correlation of the query's profiles with those of their groups.
    correlation: float
    doubts: tuple[str, ...]


def check_match(sums: Floats, sizes: Ints, in_parts: Floats, owners: Ints, profiles: Profiles) -> Check:
    """Check clusters with these counts and numbers of cells, and these mean probabilities of each part."""
    masses, matched = sizes / sizes.sum(), in_parts @ (owners[:, None] == np.arange(len(profiles.rates)))
    own_parts = shares(in_parts * (owners == matched.argmax(axis=1)[:, None]))
    signs = marker_signs(sums, sizes, matched, own_parts @ profiles.part_rates, profiles)
    known = expit(-signs @ _WEIGHTS[:-1] - _WEIGHTS[-1])
    # A group without counts has no markers to miss.
    known[~profiles.seen[matched.argmax(axis=1)]] = 1
    correlation, enrichment = (each(sums, masses, matched, profiles) for each in (_correlation, _enrichment))
    odds = (
        (value - half) / scale
        for value, (half, scale) in ((correlation, _CORRELATION), (enrichment, _ENRICHMENT))
    )
    sound = float(expit(max(odds)))
    doubts = () if sound >= 0.5 else (_unrelated(sums, masses, correlation, profiles),)
    return Check(known * sound**2, correlation, doubts)


def are_suspect(sums: Floats, sizes: Ints, matched: Floats, profiles: Profiles) -> Bools:
    """The clusters that may be of a new type, and so must not show where their group lies."""
    signs = marker_signs(sums, sizes, matched, matched @ profiles.rates, profiles)
    return np.asarray(
        (signs @ _WEIGHTS[:-1] + _WEIGHTS[-1] > _SUSPECT) & profiles.seen[matched.argmax(axis=1)]
    )


def marker_signs(sums: Floats, sizes: Ints, matched: Floats, local: Floats, profiles: Profiles) -> Floats:
    """Two signs, for each cluster, that it is not of its group, whose matched parts have the profile `local`.

    The first is the log of how much less of the group's best markers it has than the group's best cluster,
    which no batch effect changes. The second is the share of the group's contrast to the others that it
    lacks, after the factors that the clusters of other groups give: its own would explain any difference
    away.
    """
    groups, depths, masses = matched.argmax(axis=1), sums.sum(axis=1, keepdims=True), sizes / sizes.sum()
    best = profiles.ranking[groups, : profiles.per_group(_TOP_MARKERS)]
    wanted, seen = (np.take_along_axis(each, best, 1).sum(axis=1) for each in (depths * local, sums))
    deficits = np.log((wanted + 3) / (seen + 3))
    peers = ((groups[:, None] == groups) & (sizes >= _FEWEST_CELLS)) | np.eye(len(groups), dtype=bool)
    deficits -= np.where(peers, deficits, np.inf).min(axis=1)

    expected, others = matched @ profiles.rates, (1 - unit_rows(matched) @ unit_rows(matched).T) * masses
    prior = 0.1 * expected + 2 / depths.sum()
    factors = (others @ shares(sums) + prior) / (others @ expected + prior)
    observed, fitted, usual = (
        profiles.logs(shares(rates), depths)
        for rates in (sums, factors * expected, factors * profiles.rates.mean(axis=0))
    )
    n_markers = profiles.per_group(_MANY_MARKERS)
    markers = np.argpartition(usual - fitted, n_markers - 1, axis=1)[:, :n_markers]
    lacking, contrast = (
        np.take_along_axis(fitted - each, markers, 1).sum(axis=1) for each in (observed, usual)
    )
    return np.column_stack([deficits, np.clip(lacking / (np.maximum(contrast, 0) + 1), -0.3, 2.5)])


def _correlation(sums: Floats, masses: Floats, matched: Floats, profiles: Profiles) -> float:
    """Of each group's pooled cells with its raw profile: the mean of that in level and that in contrast."""
    pools = np.unique(matched.argmax(axis=1))[:, None] == matched.argmax(axis=1)
    pooled, expected = pools @ sums, shares((pools * masses) @ matched) @ profiles.rates
    observed, fitted, usual = (
        profiles.logs(rates[:, profiles.markers], pooled.sum(axis=1, keepdims=True))
        for rates in (shares(pooled), expected, profiles.rates.mean(axis=0, keepdims=True))
    )
    both = [
        unit_rows(observed - base, centred=True) * unit_rows(fitted - base, centred=True)
        for base in (0, usual)
    ]
    return float(pools @ masses @ np.mean(both, axis=0).sum(axis=1))


def _enrichment(sums: Floats, masses: Floats, matched: Floats, profiles: Profiles) -> float:
    """In standard errors, how much the fourth best group's markers stand out in one of its clusters.

    Two stages of one animal may differ in most genes, and still tell several types apart by the same ones.
    """
    groups, depths = matched.argmax(axis=1), sums.sum(axis=1, keepdims=True)
    contrasts = profiles.logs(shares(sums), depths) - profiles.logs(masses @ shares(sums), depths)
    markers = profiles.ranking[groups, : profiles.per_group(_GENE_SET)]
    scores = np.take_along_axis(unit_rows(contrasts, centred=True), markers, 1).mean(axis=1)
    best = np.zeros(max(len(profiles.rates), _ENRICHED_GROUPS))
    np.maximum.at(best, groups, scores * np.sqrt(markers.shape[1] * sums.shape[1]))
    return float(np.sort(best)[-_ENRICHED_GROUPS])


def _unrelated(sums: Floats, masses: Floats, correlation: float, profiles: Profiles) -> str:
    # Any two tissues agree somewhat on which genes are common.
    levels = unit_rows(
        profiles.logs(np.stack([masses @ shares(sums), profiles.rates.mean(axis=0)])), centred=True
    )
    cause = _OUT_OF_STEP if levels[0] @ levels[1] < _BY_CHANCE / np.sqrt(sums.shape[1]) else _OTHER_TISSUE
    return (
        "The query does not correspond to the reference: its cells do not show the markers of the types that "
        f"they were given (correlation {correlation:.2f}; related samples reach {_CORRELATION[0]}). {cause}"
    )
