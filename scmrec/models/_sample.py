"""The cells that stand for a side while its geometry is compared."""

from dataclasses import dataclass

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._types import Floats, Ints
from scmrec.geometry import distinct_rows, inliers
from scmrec.metrics import draw

_MOST_LABELLED = 512
# Identical cells that outnumber the usual set of them this many times are an artefact, and count once.
_CROWD = 10


@dataclass(frozen=True)
class Sample:
    """Distinct cells of one side, without its outliers."""

    #: Their rows in the side.
    rows: Ints
    #: The shares of the side that they stand for.
    masses: Floats
    #: Their label codes, -1 where unknown.
    labels: Ints


def take_sample(
    points: Floats, weights: Floats, labels: Ints | None, size: int, rng: np.random.Generator
) -> Sample:
    """About `size` cells drawn by their weight, and labelled cells besides."""
    rows: Ints = np.arange(len(points))
    masses = weights
    if len(points) > size:
        rows, masses = draw(weights, size, rng), np.full(size, 1 / size)
        if labels is not None:
            labelled = np.flatnonzero(labels >= 0)
            extra = labelled[sample_rows(len(labelled), _MOST_LABELLED, rng)]
            rows, masses = np.r_[extra, rows], np.r_[weights[extra] / size, masses]
    codes = np.full(len(rows), -1) if labels is None else labels[rows]
    # Labelled cells go first, so that merging keeps their labels.
    order = np.argsort(codes < 0, kind="stable")
    first, masses = _merge_duplicates(points, rows[order], masses[order])
    rows, codes = rows[order[first]], codes[order[first]]
    kept = inliers(points[rows])
    return Sample(rows[kept], masses[kept] / masses[kept].sum(), codes[kept])


def _merge_duplicates(points: Floats, rows: Ints, masses: Floats) -> tuple[Ints, Floats]:
    first, sets = distinct_rows(points[rows])
    # A heavy cell may have been drawn many times; it is still one cell.
    counts = np.bincount(sets[np.unique(rows, return_index=True)[1]])
    usual = np.median(counts)
    return first, np.bincount(sets, masses) * np.where(counts > _CROWD * usual, usual / counts, 1)
