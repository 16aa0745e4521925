"""Batches within the query that no column names, as in samples that were merged."""

import numpy as np

from scmrec._linalg import principal_variances
from scmrec._types import Floats, Ints
from scmrec.models.batch._reference import Components

# It takes this many groups, of this many cells each, to tell what all types share from a new type beside one.
_FEWEST_GROUPS, _FEWEST_CELLS = 3, 30
_AXES = 3
# Up to this many times the reference's variance is a difference in depth or in noise.
_USUAL = 1.5


def hidden_batches(residuals: Floats, members: Ints, groups: Components) -> Floats | None:
    """The linear map from a cell's residual to its hidden batch's effect; None if there is none.

    Such an effect is an axis along which most groups vary far more in the query than they do in the
    reference.
    """
    large = np.flatnonzero(np.bincount(members) >= _FEWEST_CELLS)
    if len(large) < _FEWEST_GROUPS:
        return None
    sets = [residuals[members == group] @ groups.white for group in large]
    sets = [each - each.mean(axis=0) for each in sets]
    masses = np.concatenate([np.full(len(each), 1 / len(each) / len(sets)) for each in sets])
    variances, axes = principal_variances(np.vstack(sets), masses)
    axes = axes[:, :_AXES]
    seen = np.median([np.var(each @ axes, axis=0) for each in sets], axis=0)
    reading = groups.white @ axes
    usual = _USUAL * np.maximum(np.sum(reading * (groups.covariance @ reading), axis=0), np.median(variances))
    if not (seen > usual).any():
        return None
    excess = 1 - usual / np.maximum(seen, usual + 1e-30)
    return np.asarray(reading * excess @ axes.T @ np.linalg.inv(groups.white), np.float32)
