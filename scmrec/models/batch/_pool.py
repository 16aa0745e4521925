"""A reference of several batches, merged into one."""

from functools import partial

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._inputs import Side
from scmrec._linalg import Affine
from scmrec._types import Floats, Ints
from scmrec.models.batch._reference import ReferenceMixture, fit_reference
from scmrec.models.batch._shift import draw_sample, fit_shift
from scmrec.partition import Partitioner


def pool_batches(
    reference: Side, frame: Affine, partitioner: Partitioner, rng: np.random.Generator
) -> Floats:
    """The reference's coordinates, with each batch corrected towards the larger ones."""
    if len(batches := reference.batch_rows()) == 1:
        return reference.values
    pooled, is_cell = reference.values.copy(), reference.is_cell
    for span in waves(len(batches)):
        rows = np.concatenate(batches[: span.start])
        rows = rows[is_cell[rows] | (not is_cell[rows].any())]
        pool = fit_reference(pooled, rows, reference.labels, frame, partitioner, rng)
        wave = batches[span]
        jobs = zip(wave, rng.spawn(len(wave)), strict=True)
        for rows, values in zip(
            wave, parallel_map(partial(_join, reference, pool, frame), jobs), strict=True
        ):
            pooled[rows] = values
    return pooled


def waves(n_batches: int) -> list[slice]:
    """Batches join the first in waves of 1, 2, 4, ..., so that the pool is fitted only a few times."""
    return [slice(2**wave, 2 ** (wave + 1)) for wave in range((n_batches - 1).bit_length())]


def _join(
    reference: Side, pool: ReferenceMixture, frame: Affine, job: tuple[Ints, np.random.Generator]
) -> Floats:
    """One batch, corrected. Its labels are its anchors, and types that the pool lacks only follow."""
    rows, rng = job
    values, labels = reference.values[rows], None if reference.labels is None else reference.labels[rows]
    anchors = pool.groups_of(labels)
    leading = reference.is_cell[rows]
    if labels is not None and anchors is not None:
        leading &= (anchors >= 0) | (labels < 0)
    if not leading.any():
        return values
    sample = draw_sample(values, np.flatnonzero(leading), anchors, frame, rng)[1]
    return fit_shift(sample, pool, frame).remove(values, anchors)
