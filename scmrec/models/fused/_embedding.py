"""Every query cell's likely places in the reference's own space, given the mixture."""

import numpy as np

from scmrec._blocks import map_rows, parallel_map, row_blocks
from scmrec._joint import Alternatives, GroupCost, JointEmbedding
from scmrec._linalg import Affine, principal_variances
from scmrec._types import Floats, Ints
from scmrec.models.fused._check import Check
from scmrec.models.fused._mixture import Mixture, tempered
from scmrec.models.fused._pairing import Pairing
from scmrec.models.fused._shown import fit_shown_space

# Further axes hold the reference's noise, of which the query knows nothing, and slow the descent.
_AXES = 32
# Where a cell has its very partner, the epsilon must not reach its neighbours. In variances of the reference.
_EXACT_BANDWIDTH = 0.05
# A cell is placed in at most so many groups, from this probability on, with so many partners in each.
_PLACES, _LEAST_SHARE, _PARTNERS = 3, 0.01, 10
# What it costs to leave the group, in nats.
_GROUP_PRICE = 30.0
# No other place has more than this share of the first.
_RUNNER_UP = 0.9


def embed_cells(
    pairing: Pairing, mixture: Mixture, scales: tuple[Affine, Affine], check: Check
) -> JointEmbedding:
    """A query cell has a place in each group that it may belong to, which carries that probability.

    The place is the expected centre of the cell's part in that group, plus a linear map of what the
    components leave unexplained, which keeps cells apart within a part. The comparable coordinates stand
    beside these, at the size that `scales` give them. Where those are precise, a cell has one place.
    """
    x, y, centres, belongs = pairing.x, pairing.y, pairing.places, pairing.belongs
    cells, gain = mixture.cells(x.own, x.shared), mixture.gain
    axes = _leading_axes(
        np.hstack([cells @ gain, scales[0](x.shared)]),
        np.hstack([centres[pairing.reference_parts.members], scales[1](y.shared)]),
    )
    own_axes, link_axes = np.split(axes, [centres.shape[1]])
    bases, gain = centres @ own_axes, gain @ own_axes
    usual = mixture.means @ gain

    shown, agreement = fit_shown_space(pairing, mixture), np.empty(len(x.all_own), np.float32)
    shown_x, shown_y = (np.empty((len(side.all_own), shown.axes.shape[1]), np.float32) for side in (x, y))

    def embed_query(rows: slice) -> tuple[Ints, Ints, Floats, Floats]:
        block = mixture.cells(own := x.frame(x.all_own[rows]), x.all_shared[rows])
        scores = mixture.scores(block)
        shown_x[rows], agreement[rows] = shown.place(block, scores.argmax(axis=1)), check.agreement(own)
        responsibilities = tempered(scores)
        posterior = responsibilities @ mixture.meanings
        origins, chosen, shares = _likely(posterior @ belongs, 1 if pairing.is_precise else _PLACES)
        within = posterior[origins] * belongs.T[chosen]
        places = within @ bases / within.sum(axis=1, keepdims=True)
        offsets = block @ gain - responsibilities @ usual + scales[0](x.all_shared[rows]) @ link_axes
        places += offsets[origins]
        return origins + rows.start, chosen, shares, places

    def embed_reference(rows: slice) -> Floats:
        own = y.frame(y.all_own[rows])
        shown_y[rows] = own @ shown.axes
        return np.asarray(own @ own_axes + scales[1](y.all_shared[rows]) @ link_axes)

    # Shorter blocks would spend their time in the loop over the components.
    blocks = parallel_map(embed_query, row_blocks(len(x.all_own), max(len(centres), _AXES)))
    origins, chosen, shares, places = map(np.concatenate, zip(*blocks, strict=True))
    prices = np.pad(_GROUP_PRICE * (1 - np.eye(belongs.shape[1], dtype=np.float32)), (0, 1))
    return JointEmbedding(
        places,
        map_rows(embed_reference, len(y.all_own), 4 * len(axes)),
        alternatives=Alternatives(origins, shares),
        shown=(shown_x, shown_y),
        agreement=agreement,
        bandwidth=_EXACT_BANDWIDTH if pairing.exactness > 1 else None,
        max_partners=_PARTNERS,
        group_cost=None if pairing.is_precise else GroupCost(prices, chosen, pairing.reference_groups()),
    )


def _likely(probabilities: Floats, n_places: int) -> tuple[Ints, Ints, Floats]:
    """The rows and columns of each row's largest entries, and their shares of the row."""
    order = np.argsort(-probabilities, axis=1)[:, :n_places]
    shares = np.take_along_axis(probabilities, order, 1)
    shares[:, 1:] *= shares[:, 1:] >= _LEAST_SHARE
    first, others = shares[:, :1], shares[:, 1:]
    # The others stand in for those that were left out, so that the first keeps its probability.
    np.minimum(
        others * (1 - first) / (others.sum(axis=1, keepdims=True) + 1e-30), _RUNNER_UP * first, out=others
    )
    rows, ranks = np.nonzero(shares)
    return rows, order[rows, ranks], shares[rows, ranks] / shares.sum(axis=1)[rows]


def _leading_axes(*samples: Floats) -> Floats:
    both = np.vstack(samples)
    both -= both.mean(axis=0)
    return principal_variances(both)[1][:, :_AXES].astype(np.float32)
