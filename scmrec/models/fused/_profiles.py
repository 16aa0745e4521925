"""The parts of both sides as profiles of their linked features, on one scale."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from scmrec._linalg import standardised
from scmrec._types import Bools, Floats
from scmrec.models._clusters import Clusters
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._sides import SampledSide

# A part's mean gets a pseudocount of these shares of the feature's mean, and of all features' mean.
_OWN_PSEUDOCOUNT, _COMMON_PSEUDOCOUNT = 0.5, 0.25
# A reference part borrows so many cells from the parts within about so many part radii, squared.
_BORROWED, _REACH = 30.0, 2.0
# Features are weighted by their spread between the parts, plus this share of all features' variance.
_VARIANCE_FLOOR = 0.3
# A log fold change on one side is about this share of that on the other.
_SLOPE = 0.27
# With no more features than this, none can be spared to cancel depth or a gene's usual level.
_FEW = 10
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Profiles:
    """Rows are parts and columns features. The query's trials are stacked."""

    #: How each part differs from its side's mean.
    query: Floats
    reference: Floats
    masses: Floats
    reference_masses: Floats
    #: The least slope of the query on the reference that is expected before any match.
    slope: float
    #: The query's mean of each feature, and the same for each reference part, both without what all types
    #: have in common. None where the sides' origins mean nothing.
    levels: tuple[Floats, Floats] | None


def part_profiles(pairing: Pairing) -> Profiles:
    """In log fold changes of the linked features, if they are known; else in comparable coordinates."""
    x, y, parts = pairing.x, pairing.y, pairing.reference_parts
    masses = np.concatenate([trial.masses for trial in pairing.query_parts]) / len(pairing.query_parts)
    if x.features is not None and y.features is not None:
        means = (
            np.vstack([_means(x, trial, 1e-3) for trial in pairing.query_parts]),
            _means(y, parts, _BORROWED),
        )
        kept = _is_amount(x.features) & _is_amount(y.features) & _varies(means[0]) & _varies(means[1])
        if 2 * np.count_nonzero(kept) >= len(kept):
            return _fold_changes(means[0][:, kept], means[1][:, kept], masses, parts.masses)
    xs, ys = (standardised(side.shared, side.sample.masses) for side in (x, y))
    query = np.vstack([trial.means(xs) for trial in pairing.query_parts])
    return Profiles(query, parts.means(ys), masses, parts.masses, 1.0, None)


def _varies(means: Floats) -> Bools:
    """The features that differ between the parts by more than rounding."""
    return np.asarray(np.ptp(means, axis=0) > _ROUNDING * np.abs(means).max(axis=0))


def _is_amount(features: csr_array) -> Bools:
    """The features whose values have one sign, which is that of their link, and so have a logarithm."""
    signs = [
        np.bincount(features.indices, test(features.data, 0), features.shape[1])
        for test in (np.less, np.greater)
    ]
    return np.asarray(np.minimum(*signs) == 0)


def _means(side: SampledSide, parts: Clusters, borrowed: float) -> Floats:
    """Each part's mean over its cells whose features are known, drawn towards that of the parts near it."""
    known = np.flatnonzero(np.diff(side.features.indptr))
    weights = parts.weights[known] / parts.weights[known].mean()
    members = csr_array(
        (weights.astype(np.float32), (parts.members[known], known)), (len(parts), len(parts.members))
    )
    sums, sizes = (members @ side.features).toarray(), members.sum(axis=1)
    near = parts.kernel(_REACH)
    blend = np.eye(len(parts)) + borrowed * near / (near @ sizes)[:, None]
    return np.asarray((blend / (sizes + borrowed)[:, None]).astype(np.float32) @ sums)


def _fold_changes(x: Floats, y: Floats, masses: Floats, reference_masses: Floats) -> Profiles:
    signs = np.sign(masses @ x) * np.sign(reference_masses @ y)
    x, y = _logs(np.abs(x), masses), _logs(np.abs(y), reference_masses)
    level, usual = masses @ x, reference_masses @ y
    query, weights = _evened(x - level, masses)
    reference = _evened(signs * (y - usual), reference_masses)[0]
    common = np.column_stack([np.ones(len(usual)), usual][: 1 + (len(usual) > _FEW)])
    levels = _without(common, level), _without(common, reference)
    if len(usual) > _FEW:
        # A cell that detects more of all features moves along its side's mean, which does not carry over.
        query = _without(np.column_stack([common, level]) * weights[:, None], query)
        reference = _without(common * weights[:, None], reference)
    return Profiles(query, reference, masses, reference_masses, _SLOPE, levels)


def _logs(means: Floats, masses: Floats) -> Floats:
    overall = masses @ means
    return np.asarray(np.log(means + _OWN_PSEUDOCOUNT * overall + _COMMON_PSEUDOCOUNT * overall.mean()))


def _evened(contrasts: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """The features with about equal variances and the same total as before, and their factors."""
    variances = masses @ contrasts**2 + 1e-30
    factors = (variances + _VARIANCE_FLOOR * variances.mean()) ** -0.5
    factors *= np.sqrt(variances.sum() / (factors**2 @ variances))
    return contrasts * factors, factors


def _without(directions: Floats, rows: Floats) -> Floats:
    return np.asarray(rows - rows @ directions @ np.linalg.pinv(directions))
