"""Every cell's place in the reference's own space, given the mixture."""

import numpy as np

from scmrec._blocks import map_rows
from scmrec._joint import JointEmbedding
from scmrec._linalg import Affine, principal_variances, ridge_regression
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.models._clusters import agreement
from scmrec.models.fused._links import link_choices, link_costs
from scmrec.models.fused._mixture import Mixture
from scmrec.models.fused._pairing import Pairing

# Further axes hold the reference's noise, of which the query knows nothing, and slow the descent.
_AXES = 32
_RIDGE = 0.01
# Where a cell has its very partner, the epsilon must not reach its neighbours. In variances of the reference.
_EXACT_BANDWIDTH = 0.05
# A mixture that was fitted to its own guesses is too sure of them by about this power.
_INVERSE_TEMPERATURE = 0.6
# In a cell's confidence the links, at this epsilon, have this much say beside the fused plan.
_LINK_EPSILON = 0.1
_LINK_SAY = 0.5


def embed_cells(pairing: Pairing, mixture: Mixture, scales: tuple[Affine, Affine]) -> JointEmbedding:
    """A query cell goes to the mean of the reference parts' centres, weighted by their probabilities.

    To that comes a linear map of what the components leave unexplained, which keeps cells apart within
    a part. The comparable coordinates stand beside these, at the size that `scales` give them.
    """
    x, y, parts = pairing.x, pairing.y, pairing.reference_parts
    cells = np.hstack([x.own, mixture.scale(x.shared)])
    responsibilities = softmax(mixture.scores(cells))
    gain = ridge_regression(cells, responsibilities @ parts.centres, _RIDGE)
    gain[:, y.own.shape[1] :] = 0
    bases = parts.centres - mixture.means @ gain
    axes = _leading_axes(
        np.hstack([responsibilities @ bases + cells @ gain, scales[0](x.shared)]),
        np.hstack([parts.centres[parts.members], scales[1](y.shared)]),
    )
    own_axes, label_axes, link_axes = np.split(axes, [y.own.shape[1], parts.centres.shape[1]])
    bases, gain = (each @ axes[: parts.centres.shape[1]] for each in (bases, gain))
    answers = _answers(pairing, responsibilities)
    sureness = np.empty(len(x.all_own), np.float32)

    def embed_query(rows: slice) -> Floats:
        block = np.hstack([x.frame(x.all_own[rows]), mixture.scale(x.all_shared[rows])])
        scores = mixture.scores(block)
        sureness[rows] = (softmax(scores * _INVERSE_TEMPERATURE) @ answers).max(axis=1)
        return np.asarray(softmax(scores) @ bases + block @ gain + scales[0](x.all_shared[rows]) @ link_axes)

    def embed_reference(rows: slice) -> Floats:
        placed: Floats = y.frame(y.all_own[rows]) @ own_axes + scales[1](y.all_shared[rows]) @ link_axes
        if y.all_labels is not None:
            placed += (y.all_labels[rows, None] == pairing.codes) @ label_axes
        return placed

    width = 4 * len(axes)
    places = map_rows(embed_query, len(x.all_own), width), map_rows(embed_reference, len(y.all_own), width)
    bandwidth = _EXACT_BANDWIDTH if pairing.exactness > 1 else None
    return JointEmbedding(*places, bandwidth=bandwidth, agreement=np.minimum(sureness, 1))


def _leading_axes(*samples: Floats) -> Floats:
    both = np.vstack(samples)
    both -= both.mean(axis=0)
    return principal_variances(both)[1][:, :_AXES].astype(np.float32)


def _answers(pairing: Pairing, responsibilities: Floats) -> Floats:
    """How far each component speaks for each answer: a label, or without labels a neighbourhood.

    A cell may surely belong to a component that the links could as well have given to another part.
    """
    query, reference = pairing.query_parts[0], pairing.reference_parts
    held = responsibilities * pairing.x.sample.masses[:, None].astype(np.float32) + np.float32(1e-12)
    matched = held.sum(axis=0)
    choices = link_choices(link_costs(pairing, query, matched[None])[0], reference, _LINK_EPSILON)
    confused = _LINK_SAY * held.T @ choices[query.members] / matched[:, None]
    confused += (1 - _LINK_SAY) * np.eye(len(confused))
    # Laplace's rule: a part of a few cells is weak evidence, however well a cell fits it.
    sizes = np.bincount(reference.members)
    confused *= ((sizes + 1) / (sizes + 2))[:, None]
    centres = reference.scaled().centres
    return confused @ (pairing.label_shares if len(pairing.codes) else agreement(centres[:, None], centres))
