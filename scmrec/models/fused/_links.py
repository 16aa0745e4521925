"""The comparable coordinates as a cost between parts, and as axes of the cells' places."""

import numpy as np

from scmrec._linalg import Affine, pairwise_distances, squared_distances, standardised, standardiser
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.models._clusters import Clusters
from scmrec.models.fused._pairing import Pairing

# Noisy links are averaged over the parts within about this many part radii, squared.
_SMOOTHING = 0.7
# Even links that are noise to a single cell must take over as alpha goes to 0.
_LEAST_PRECISION = 0.01
# Links are too few if they have at most this many axes, and leave a part's partners this far apart,
# in mean distances, at this epsilon.
_FEW_AXES = 8
_AMBIGUOUS = 0.35
_SHARP_EPSILON = 0.05


def link_costs(pairing: Pairing, query: Clusters, matched: Floats) -> Floats:
    """A cost between parts for each row of `matched`: the mass that each reference part receives.

    Centring each side on its own mean would send a query's commonest type to the middle of the
    reference. So the reference is centred and scaled on the cells that the query really has.
    """
    x = _smoothed(query, query.means(pairing.x.shared), pairing.precision)
    y = _smoothed(pairing.reference_parts, pairing.reference_links, pairing.precision)
    if pairing.calibrated:
        both = standardised(np.vstack([x, y]), np.r_[query.masses, pairing.reference_parts.masses] / 2)
        return np.stack([squared_distances(both[: len(x)], both[len(x) :])] * len(matched))
    return squared_distances(standardised(x, query.masses), np.stack([standardised(y, q) for q in matched]))


def link_choices(costs: Floats, reference: Clusters, epsilon: float) -> Floats:
    """Each query part's shares of the reference's parts, by the cost alone."""
    return softmax(np.log(reference.masses, dtype=np.float32) - costs / epsilon)


def are_too_few(pairing: Pairing) -> bool:
    """Whether places that lie far apart look alike to the links, as they do to one marker gene."""
    query, reference = pairing.query_parts[0], pairing.reference_parts
    if pairing.x.shared.shape[1] > _FEW_AXES:
        return False
    choices = link_choices(link_costs(pairing, query, reference.masses[None])[0], reference, _SHARP_EPSILON)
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


def _smoothed(parts: Clusters, links: Floats, precision: float) -> Floats:
    near = parts.kernel(_SMOOTHING * (1 - precision)) * parts.masses
    return np.asarray(near @ links / near.sum(axis=1, keepdims=True))
