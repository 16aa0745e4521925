"""Every cell's place in the reference's own space, given the mixture."""

import numpy as np

from scmrec._blocks import map_rows
from scmrec._joint import Placement
from scmrec._rows import softmax
from scmrec._types import Floats
from scmrec.models.fused._links import Scale, link_choices, link_costs
from scmrec.models.fused._mixture import Mixture
from scmrec.models.fused._pairing import Pairing
from scmrec.models.gromov._search import agreement

# Further axes hold the reference's noise, of which the query knows nothing, and slow the descent.
_AXES = 32
_RIDGE = 0.01
# Where a cell has its very partner, the blur must not reach its neighbours. In variances of the reference.
_EXACT_BANDWIDTH = 0.05
# A mixture that was fitted to its own guesses is too sure of them by about this power.
_HUMILITY = 0.6
# In a cell's confidence the links, at this blur, have this much say beside the fused plan.
_LINK_BLUR = 0.1
_LINK_SAY = 0.5


def place_cells(pairing: Pairing, mixture: Mixture, scales: tuple[Scale, Scale]) -> Placement:
    """A query cell goes to the mean of the reference parts' centres, weighted by their probabilities.

    To that comes a linear map of what the components leave unexplained, which keeps cells apart within
    a part. The comparable coordinates stand beside these, at the size that `scales` give them.
    """
    x, y, parts = pairing.x, pairing.y, pairing.theirs
    cells = np.hstack([x.own, mixture.scale(x.shared)])
    shares = softmax(mixture.scores(cells))
    gain = _regression(cells, shares @ parts.centres)
    gain[:, y.own.shape[1] :] = 0
    bases = parts.centres - mixture.means @ gain
    axes = _leading_axes(
        np.hstack([shares @ bases + cells @ gain, scales[0](x.shared)]),
        np.hstack([parts.centres[parts.members], scales[1](y.shared)]),
    )
    own_axes, label_axes, link_axes = np.split(axes, [y.own.shape[1], parts.centres.shape[1]])
    bases, gain = (each @ axes[: parts.centres.shape[1]] for each in (bases, gain))
    answers = _answers(pairing, shares)
    sureness = np.empty(len(x.all_own), np.float32)

    def ours(rows: slice) -> Floats:
        block = np.hstack([x.frame(x.all_own[rows]), mixture.scale(x.all_shared[rows])])
        scores = mixture.scores(block)
        sureness[rows] = (softmax(scores * _HUMILITY) @ answers).max(axis=1)
        return np.asarray(softmax(scores) @ bases + block @ gain + scales[0](x.all_shared[rows]) @ link_axes)

    def theirs(rows: slice) -> Floats:
        placed: Floats = y.frame(y.all_own[rows]) @ own_axes + scales[1](y.all_shared[rows]) @ link_axes
        if y.all_labels is not None:
            placed += (y.all_labels[rows, None] == pairing.codes) @ label_axes
        return placed

    width = 4 * len(axes)
    places = map_rows(ours, len(x.all_own), width), map_rows(theirs, len(y.all_own), width)
    bandwidth = _EXACT_BANDWIDTH if pairing.exactness > 1 else None
    return Placement(*places, bandwidth=bandwidth, agreement=np.minimum(sureness, 1))


def _regression(inputs: Floats, outputs: Floats) -> Floats:
    gram = inputs.T @ inputs
    gram += np.eye(len(gram), dtype=np.float32) * (_RIDGE * gram.diagonal().mean() or 1)
    return np.linalg.solve(gram, inputs.T @ outputs)


def _leading_axes(*samples: Floats) -> Floats:
    both = np.vstack(samples)
    both -= both.mean(axis=0)
    return np.linalg.eigh(both.T @ both)[1][:, ::-1][:, :_AXES]


def _answers(pairing: Pairing, shares: Floats) -> Floats:
    """How far each component speaks for each answer: a label, or without labels a neighbourhood.

    A cell may surely belong to a component that the links could as well have given to another part.
    """
    ours, theirs = pairing.ours[0], pairing.theirs
    held = shares * pairing.x.sample.masses[:, None].astype(np.float32) + np.float32(1e-12)
    matched = held.sum(axis=0)
    choices = link_choices(link_costs(pairing, ours, matched[None])[0], theirs, _LINK_BLUR)
    confused = _LINK_SAY * held.T @ choices[ours.members] / matched[:, None]
    confused += (1 - _LINK_SAY) * np.eye(len(confused))
    # Laplace's rule: a part of a few cells is weak evidence, however well a cell fits it.
    sizes = np.bincount(theirs.members)
    confused *= ((sizes + 1) / (sizes + 2))[:, None]
    centres = theirs.scaled_centres
    return confused @ (pairing.label_shares if len(pairing.codes) else agreement(centres[:, None], centres))
