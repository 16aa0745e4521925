"""The batches of one array of cells, in one space."""

from dataclasses import replace

import numpy as np

from scmrec._inputs import Side
from scmrec._types import Bools, Floats, Ints
from scmrec.engine import _arrays as arrays
from scmrec.models import batch
from scmrec.partition import kmeans

_SAMPLE = 4096


def integrate(
    name: str,
    values: Floats,
    usable: Bools,
    *,
    batches: Ints,
    labels: Ints | None,
    quality: Floats | None,
    rng: np.random.Generator,
) -> Floats:
    """Coordinates without the batch effects, and NaN for a cell that is not `usable`. Errors say `name`."""
    matrix = arrays.as_matrix(name, values)
    used, weights = arrays.read_weights(name, usable, len(matrix))
    study = Side(
        arrays.coordinates({name: matrix if usable.all() else matrix[used]}, movable=True)[0],
        weights,
        labels=arrays.read_codes("labels", labels, len(matrix), used),
        batches=batches[used],
        quality=arrays.read_quality(name, quality, len(matrix), used),
    )
    embedded = batch.embed_study(study, _fitted(study, rng))
    if usable.all():
        return embedded
    full = np.full((len(matrix), embedded.shape[1]), np.nan, np.float32)
    full[used] = embedded
    return full


def as_one_batch(side: Side, rng: np.random.Generator) -> Side:
    """A side of fused mode, with its own and its comparable coordinates corrected together."""
    if side.batches is None or side.shared is None or not np.ptp(side.batches):
        return side
    sizes = [
        float(each[:: 1 + len(each) // _SAMPLE].var(axis=0).sum()) ** 0.5 or 1.0
        for each in (side.values, side.shared)
    ]
    study = replace(side, values=np.hstack([side.values / sizes[0], side.shared / sizes[1]]))
    model = _fitted(study, rng)
    in_frame = batch.embed_study(study, replace(model, lda=np.eye(len(model.lda), dtype=np.float32)))
    own, shared = np.split(
        model.frame.undo(in_frame - model.frame(study.values)), [side.values.shape[1]], axis=1
    )
    return replace(
        side, values=side.values + own * sizes[0], shared=side.shared + shared * sizes[1], batches=None
    )


def _fitted(study: Side, rng: np.random.Generator) -> batch.StudyModel:
    return batch.fit_study(study, batch.common_frame([study], rng), kmeans, rng)
