"""A study: any number of batches, none of which is the reference.

Each batch first moves as a whole towards the larger ones, and then cluster by cluster towards all the others.
Every shift is fitted on a sample of each batch, and then applied to all cells in one pass.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from scmrec._blocks import row_blocks, sample_rows
from scmrec._inputs import Side
from scmrec._linalg import Affine, principal_variances
from scmrec._types import Floats, Ints
from scmrec.geometry import inliers
from scmrec.models.batch._consensus import LocalShifts, map_batches, shifts_by_cluster, shifts_by_label
from scmrec.models.batch._distances import regularised_lda
from scmrec.models.batch._evidence import blind_shift, shift_evidence
from scmrec.models.batch._mixture import Sample
from scmrec.models.batch._pool import waves
from scmrec.models.batch._reference import (
    MIXTURE_SAMPLE,
    PROPORTION_POWER,
    Components,
    cut_up,
    fit_components,
)
from scmrec.models.batch._shift import fit_common_shift
from scmrec.partition import Partitioner

# The batches' samples share this many cells, but each may have the second number: a dozen for each cluster.
_STUDY_SAMPLE, _BATCH_SAMPLE = 2**15, 512
# Cells of a batch that its common shift is fitted on.
_COMMON_SAMPLE = 1024
# Rounds that follow the labels, and then the clusters. More rounds mix a little better, and blur more of the
# types that only some batches have (`benchmarks/studies.py rounds`).
_LABEL_ROUNDS, _ROUNDS = 2, 4
# The weight left to a direction that tells no clusters apart, and the variance between clusters, in units of
# noise, at which a direction regains half of the rest.
_IDLE_WEIGHT, _HALF_DISCRIMINANT = 0.15, 0.15


@dataclass(frozen=True)
class StudyModel:
    """The effect of each batch, in the coordinates of `frame`. Batches are numbered as `Side.batch_rows`."""

    frame: Affine
    #: Batches by dimensions.
    common: Floats
    rounds: tuple[LocalShifts, ...]
    #: The map from corrected cells to the space that is shown.
    lda: Floats

    def embed(self, values: Floats, batch: int) -> Floats:
        """Cells of one batch, without its effect."""
        cells = self.frame(values) - self.common[batch]
        for shifts in self.rounds:
            cells = shifts.remove(batch, cells)
        return np.asarray(cells @ self.lda)


def fit_study(study: Side, frame: Affine, partitioner: Partitioner, rng: np.random.Generator) -> StudyModel:
    """Fit the effect of each of the side's batches."""
    batches, is_cell = study.batch_rows(), study.is_cell
    size = max(_STUDY_SAMPLE // len(batches), _BATCH_SAMPLE)
    drawn = [_draw(study, rows[is_cell[rows] | (not is_cell[rows].any())], size, rng) for rows in batches]
    cells = [frame(study.values[rows]) for rows in drawn]
    labels = None if study.labels is None else [study.labels[rows] for rows in drawn]

    common = np.zeros((len(cells), cells[0].shape[1]), np.float32)
    for wave in waves(len(cells)):
        fit = partial(_common_shift, _clusters(cells[: wave.start], partitioner, rng))
        some = [own[sample_rows(len(own), _COMMON_SAMPLE, rng)] for own in cells[wave]]
        common[wave] = map_batches(fit, some, some)
        cells[wave] = [own - shift for own, shift in zip(cells[wave], common[wave], strict=True)]

    rounds = []
    for fit_round in [shifts_by_label] * (_LABEL_ROUNDS if labels else 0) + [shifts_by_cluster] * _ROUNDS:
        shifts, cells = fit_round(cells, labels, _clusters(cells, partitioner, rng))
        rounds.append(shifts)
    clusters = _clusters(cells, partitioner, rng)
    lda = _discriminant_space(clusters)
    return StudyModel(frame, common, tuple(rounds), lda)


def embed_study(study: Side, model: StudyModel) -> Floats:
    """All cells of the side that the model was fitted on, in one space."""
    embedded = np.empty((len(study), model.lda.shape[1]), np.float32)

    def fill(block: tuple[int, Ints]) -> None:
        batch, rows = block
        embedded[rows] = model.embed(study.values[rows], batch)

    width = 2 * study.values.shape[1]
    blocks = [
        (batch, rows[some])
        for batch, rows in enumerate(study.batch_rows())
        for some in row_blocks(len(rows), width)
    ]
    map_batches(fill, blocks, [rows for _, rows in blocks], "Integrating")
    return embedded


def _draw(study: Side, rows: Ints, size: int, rng: np.random.Generator) -> Ints:
    """`size` of these rows without outliers. If few have a label, the sample holds more of those."""
    drawn = rows[sample_rows(len(rows), size, rng)]
    if study.labels is not None:
        labelled = rows[study.labels[rows] >= 0]
        drawn = np.union1d(drawn, labelled[sample_rows(len(labelled), size // 4, rng)])
    return drawn[inliers(study.values[drawn])]


def _clusters(batches: list[Floats], partitioner: Partitioner, rng: np.random.Generator) -> Components:
    """A mixture of these batches, pooled."""
    share = min(1, MIXTURE_SAMPLE / sum(map(len, batches)))
    cells = np.vstack([own[sample_rows(len(own), int(np.ceil(share * len(own))), rng)] for own in batches])
    cells = cells[inliers(cells)]
    members = cut_up(cells, partitioner, rng)
    sizes = np.bincount(members)
    return fit_components(cells, members, sizes**PROPORTION_POWER, np.arange(len(sizes)))


def _discriminant_space(clusters: Components) -> Floats:
    """Whiten by the noise, then turn down the directions along which the clusters do not differ."""
    white, weights = regularised_lda(clusters.covariance, 1), np.sqrt(clusters.counts)
    weights /= weights.sum()
    variances, axes = principal_variances((clusters.means - weights @ clusters.means) @ white, weights)
    kept = 1 - (1 - _IDLE_WEIGHT) / (1 + variances / _HALF_DISCRIMINANT)
    return np.asarray(white @ axes * np.sqrt(kept), np.float32)


def _common_shift(pool: Components, cells: Floats) -> Floats:
    """One shift for all these cells, as far as it can be told from a difference in composition."""
    blind = blind_shift(cells, pool).astype(np.float32)
    sample = Sample(cells - blind, None)
    evidence = shift_evidence(sample, pool, blind)
    return np.asarray(fit_common_shift(sample, pool, evidence).shifts[0] + evidence * blind)
