"""The batches of one array of cells, in one space."""

import numpy as np

from scmrec._inputs import Side
from scmrec._types import Bools, Floats, Ints
from scmrec.engine import _arrays as arrays
from scmrec.models import batch
from scmrec.partition import kmeans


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
    model = batch.fit_study(study, batch.common_frame([study], rng), kmeans, rng)
    embedded = batch.embed_study(study, model)
    if usable.all():
        return embedded
    full = np.full((len(matrix), embedded.shape[1]), np.nan, np.float32)
    full[used] = embedded
    return full
