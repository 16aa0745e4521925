"""The comparable coordinates as a cost between parts, and as axes of the cells' places."""

import numpy as np

from scmrec._linalg import Affine, pairwise_distances, squared_distances, standardised, standardiser
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.models._clusters import Clusters
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._sides import are_measured

#: The entropic regularisation between parts, in squared mean distances: what one nat of the links costs.
EPSILON = 0.03
# Even links that are noise to a single cell must take over as alpha goes to 0.
_LEAST_PRECISION = 0.01
# Links are too few if they have at most this many axes, and leave a part's partners this far apart,
# in mean distances, at this epsilon.
_FEW_AXES = 8
_AMBIGUOUS = 0.35
_SHARP_EPSILON = 0.05


def given_costs(pairing: Pairing, query: Clusters) -> Floats:
    """Squared distances between parts in the comparable coordinates, in units of their variance."""
    reference = pairing.reference_parts
    x, y = query.means(pairing.x.shared), pairing.reference_links
    if not pairing.calibrated:
        return squared_distances(standardised(x, query.masses), standardised(y, reference.masses))
    both = standardised(np.vstack([x, y]), np.r_[query.masses, reference.masses] / 2)
    return squared_distances(both[: len(x)], both[len(x) :])


def are_too_few(pairing: Pairing) -> bool:
    """Whether places that lie far apart look alike to the links, as they do to one marker gene."""
    query, reference = pairing.query_parts[0], pairing.reference_parts
    # Between two measurements, the features' levels tell more than the sides' shapes do.
    if are_measured(pairing.x, pairing.y) or pairing.x.shared.shape[1] > _FEW_AXES:
        return False
    choices = softmax(np.log(reference.masses) - given_costs(pairing, query) / _SHARP_EPSILON)
    return bool(
        query.masses @ (choices @ pairwise_distances(reference.scaled().centres) * choices).sum(axis=1)
        > _AMBIGUOUS
    )


def link_scales(pairing: Pairing, matched: Floats) -> tuple[Affine, Affine]:
    """Maps of both sides' comparable coordinates to one origin, and to a mean square of 1."""
    x, y, parts = pairing.x, pairing.y, pairing.reference_parts
    if pairing.calibrated:
        return (standardiser(y.shared, y.sample.masses),) * 2
    on_matched = y.sample.masses * (matched / parts.masses)[parts.members]
    return standardiser(x.shared, x.sample.masses), standardiser(y.shared, on_matched)


def link_weight(pairing: Pairing, alpha: float) -> float:
    """The size of the comparable coordinates in the joint embedding, beside 1 for a side's own."""
    return float(max(pairing.precision, _LEAST_PRECISION) * pairing.exactness * (1 - alpha) / alpha) ** 0.5  # type: ignore[no-any-return]
