"""A registration as one space of position and expression, and the trust in each cell's place in it."""

import numpy as np

from scmrec._blocks import map_rows, sample_rows
from scmrec._inputs import Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import Affine, squared_norms, standardiser
from scmrec._types import Floats
from scmrec.models.spatial._field import Field
from scmrec.models.spatial._level import overlap_of
from scmrec.models.spatial._model import Registration

# At alpha = 0.5, this many spacings cost as much as the mean squared deviation of expression.
_REACH = 5.0
# The entropic regularisation, in that unit.
_BANDWIDTH = 0.1
# The prior odds that a place in the overlap shows the same tissue on both slices.
_PRIOR_ODDS = 4.0
# The degrees of freedom of the fields' t distribution: real residuals have heavy tails.
_TAILS = 4.0
# The overlap of a cell on the reference's very edge, which is as likely in as out.
_EDGE = 0.25
# Cells on which expression is centred and scaled.
_SAMPLE = 2**15


def align(
    model: Registration, query: Side, reference: Side, places: Floats, alpha: float, rng: np.random.Generator
) -> JointEmbedding:
    """Embed the sides, given the query's registered `places`. `alpha` is the weight of position."""
    assert query.shared is not None
    assert reference.shared is not None
    agreement = map_rows(
        lambda rows: _agreement(model, query.values[rows], places[rows]),
        len(query),
        4 * model.level.own.shape[1],
    )
    # Expression is centred and scaled on the overlap alone, where both slices hold the same tissue.
    rows, columns = sample_rows(len(query), _SAMPLE, rng), sample_rows(len(reference), _SAMPLE, rng)
    in_space = Affine(model.frames[1].origin, alpha**0.5 / (_REACH * model.spacing))
    shared = _covered(model, reference.values[columns])
    x, y = (
        _embedded(positions, values, in_space, _standardiser(values[sample], masses).then((1 - alpha) ** 0.5))
        for positions, values, sample, masses in (
            (places, query.shared, rows, agreement[rows]),
            (reference.values, reference.shared, columns, shared),
        )
    )
    return JointEmbedding(
        x,
        y,
        bandwidth=_BANDWIDTH,
        stability=model.choice.stability,
        agreement=agreement * np.float32(model.choice.significance),
        notes=model.notes,
        doubts=model.choice.doubts,
    )


def _agreement(model: Registration, positions: Floats, places: Floats) -> Floats:
    """The probability that a cell lies on the reference, and that the tissue around it is the same there."""
    own = model.level.query.at(model.frames[0](positions))
    seen = model.level.reference.at(model.frames[1](places))
    alone, given = (squared_norms(z[0]) for z in model.comparison.scores(own[:, :-1], seen[:, :-1]))
    power = (_TAILS + own.shape[1] - 1) / 2
    log_ratio = model.comparison.information + power * np.log((_TAILS + alone) / (_TAILS + given))
    same = 1 / (1 + np.exp(np.minimum(-log_ratio, 50)) / _PRIOR_ODDS)
    return np.asarray(np.minimum(overlap_of(own, seen) / (2 * _EDGE), 1) * same, np.float32)


def _covered(model: Registration, positions: Floats) -> Floats:
    """From 0 to 1, how far the registered query covers these positions of the reference."""
    (into, out), probes = model.frames, model.level.probes
    places = out(model.transform(probes / into.linear + into.origin))
    cover = Field.of(places, probes[:, :0], model.level.pitch).at(out(positions))
    return overlap_of(model.level.reference.at(out(positions)), cover)


def _standardiser(values: Floats, masses: Floats) -> Affine:
    masses = masses.astype(np.float64) + 1e-6
    return standardiser(values, masses / masses.sum())


def _embedded(positions: Floats, values: Floats, in_space: Affine, in_expression: Affine) -> Floats:
    def block(rows: slice) -> Floats:
        return np.hstack([in_space(positions[rows]), in_expression(values[rows])], dtype=np.float32)

    return map_rows(block, *values.shape)
