"""Whether a batch effect can be told from a difference in composition.

A shift that several separate groups share is a batch effect. One group's shift alone is no evidence:
it may as well be another type.
"""

import numpy as np

from scmrec._linalg import scatter, squared_norms
from scmrec._types import Floats
from scmrec.models.batch._mixture import Mixture, Sample, improve
from scmrec.models.batch._reference import Components

# So many anchors support a shift fully. Fewer may well be mistakes.
ENOUGH_ANCHORS = 3
# Beyond a group's own variance, a query of one type has up to this share of the variance between the
# reference's groups, and up to so many times a group's. From twice that, it holds several.
_ONE_TYPE_SHARE, _ONE_TYPE_TIMES = 0.11, 4.0
# One type that straddles a border spreads along it by up to the first multiple of what its groups leave
# unexplained, and separate types by the second. So many cells show half of what many would.
_STRADDLING, _SEPARATE, _HALF_CELLS = 4.0, 5.0, 50
# From this squared length on, in spreads within a group, a blind shift shows a batch effect; at twice it,
# beyond doubt.
_EVIDENT = 5.0
# A direction in which the reference varies by less than this share of its noise holds no biology.
_BLIND = 0.3


def blind_shift(cells: Floats, groups: Components) -> Floats:
    """The part of the difference in means that no mix of the reference's cells could produce."""
    floor = _BLIND * groups.covariance.diagonal().mean() + 1e-9
    total = groups.covariance + groups.between + floor * np.eye(cells.shape[1])
    return np.asarray(floor * np.linalg.solve(total, cells.mean(axis=0) - groups.centre))


def shift_evidence(sample: Sample, groups: Components, blind: Floats) -> float:
    """From 0 to 1, the best of three kinds of evidence. The `blind` shift is already out of the sample."""
    centred = (sample.cells - sample.cells.mean(axis=0)) @ groups.white
    n_anchors = 0 if sample.anchors is None else np.count_nonzero(sample.anchors >= 0)
    evidence = max(_breadth(centred, groups), min(n_anchors / ENOUGH_ANCHORS, 1))
    evident = _ramp(squared_norms(blind @ groups.white), _EVIDENT, 2 * _EVIDENT)
    return evidence if evidence >= evident else max(evidence, evident * _separation(sample, centred, groups))


def _breadth(centred: Floats, groups: Components) -> float:
    """Whether the query spreads along the directions that tell all the reference's groups apart."""
    between, within = (groups.white.T @ each @ groups.white for each in (groups.between, groups.covariance))
    excess = np.sum(between * (scatter(centred) - within))
    one_type = min(_ONE_TYPE_SHARE * np.sum(between**2), _ONE_TYPE_TIMES * np.sum(between * within) or np.inf)
    return _ramp(excess / (one_type or np.inf), 1, 2)


def _separation(sample: Sample, centred: Floats, groups: Components) -> float:
    """Whether a narrow query, such as one lineage, falls apart into the few groups that it lies near."""
    still = Mixture.unshifted(groups)
    responsibilities = improve(still, sample, np.zeros((len(groups),) * 2), 1, 1).responsibilities(
        sample.cells
    )
    expected = (responsibilities - responsibilities.mean(axis=0)) @ groups.means @ groups.white
    slope = np.sum(centred * expected) / (np.sum(expected**2) or np.inf)
    means = (groups.means - responsibilities.mean(axis=0) @ groups.means) @ groups.white
    between = scatter(means, responsibilities.mean(axis=0))
    whole, unexplained = (np.sum(between * scatter(each)) for each in (centred, centred - slope * expected))
    ratio = whole / (unexplained or np.inf) * len(centred) / (len(centred) + _HALF_CELLS)
    return _ramp(ratio, _STRADDLING, _SEPARATE)


def _ramp(value: float | Floats, low: float, high: float) -> float:
    return float(np.clip((value - low) / (high - low), 0, 1))
