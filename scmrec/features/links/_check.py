"""Whether links carry signal: do parts of the two sides fit better than under shuffled links?"""

import numpy as np

from scmrec._types import Floats
from scmrec.geometry import unit_rows

_SHUFFLES = 200
# With fewer features than this, too many shuffles leave enough links in place to fit as well.
_FEWEST_FEATURES = 12
# In standard deviations of the shuffled fits. Links that are no better lead by 0, give or take 1.
_LEAST_LEAD = 3.0
# What is left of a label's confidence when the links do no better than shuffled ones.
_DISTRUST = 0.25


def check_links(
    query: Floats, reference: Floats, masses: Floats, rng: np.random.Generator
) -> tuple[dict[str, float], list[str]]:
    """Notes and doubts, from each side's parts by linked features and the query's parts' masses.

    The fit is the mean correlation of a query part with the reference part that suits it best. A part
    counts by its mass and by how far it stands out, since one that lies at the mean can show nothing.
    """
    n_features = query.shape[1]
    if n_features < _FEWEST_FEATURES:
        return {}, []
    query_columns, reference_columns = (
        np.ascontiguousarray(unit_rows(side).T) for side in (query, reference)
    )
    weights = masses * np.linalg.norm(query, axis=1)
    weights /= weights.sum() or 1
    orders = [np.arange(n_features), *(rng.permutation(n_features) for _ in range(_SHUFFLES))]
    fit, *shuffled = (
        float(weights @ (query_columns[order].T @ reference_columns).max(axis=1)) for order in orders
    )
    usual = float(np.mean(shuffled))
    lead = (fit - usual) / max(float(np.std(shuffled)), 1e-6)
    notes = {"link_fit": fit, "link_fit_shuffled": usual, "link_lead": lead}
    if lead >= _LEAST_LEAD:
        return notes | {"link_trust": 1.0}, []
    doubt = (
        f"The links fit no better than shuffled ones ({fit:.2f} against {usual:.2f}, a lead of {lead:.1f} "
        "standard deviations), so the match may be arbitrary. Check the features' names, genes= and links=, "
        "and that both sides hold several cell types in common; or label a few cells with anchors=."
    )
    return notes | {"link_trust": _DISTRUST}, [doubt]
