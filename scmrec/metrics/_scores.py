"""Scores against a known truth: labels, partners and positions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scmrec._blocks import BLOCK_VALUES, parallel_map, row_blocks, workers
from scmrec._checks import require_range
from scmrec._linalg import squared_distances, squared_norms
from scmrec._types import Floats
from scmrec.metrics._pairs import in_one_space

# Squared distances that differ by less than this share of the squared norms differ only by rounding.
_ROUNDING = 1e-13


def label_accuracy(predicted: Any, truth: Any) -> float:
    """The share of cells whose predicted label is the true one.

    Parameters
    ----------
    predicted
        One label for each cell. A missing one counts as wrong.
    truth
        The true labels, in the same order. Cells whose true label is missing are left out.

    Returns
    -------
    A share from 0 to 1.
    """
    import pandas as pd

    given, true = np.asarray(predicted, dtype=object), np.asarray(truth, dtype=object)
    if given.ndim != 1 or given.shape != true.shape:
        raise ValueError(f"The labels have shapes {given.shape} and {true.shape}. Give one for each cell.")
    known = pd.notna(true)
    if not known.any():
        raise ValueError("No cell has a true label, so there is nothing to score.")
    judged = known & pd.notna(given)
    return float((given[judged] == true[judged]).sum() / known.sum())


def foscttm(x: ArrayLike, y: ArrayLike, *, n_jobs: int | None = None) -> float:
    """The fraction of samples closer than the true match, averaged over cells and both directions.

    A cell exactly as far as the true partner counts half, so collapsing all cells scores as chance does.

    Parameters
    ----------
    x, y
        Two measurements of the same cells, row for row, in one space.
    n_jobs
        Threads; all cores by default.

    Returns
    -------
    0 is perfect and 0.5 is chance.
    """
    first, second = in_one_space(x, y, paired=True)
    if len(first) < 2:
        raise ValueError("FOSCTTM ranks a cell's partner among the others, so it needs at least 2 cells.")
    origin = np.median(second, axis=0)
    first, second = first - origin, second - origin
    with workers(n_jobs):
        return (_share_closer(first, second) + _share_closer(second, first)) / 2


def _share_closer(x: Floats, y: Floats) -> float:
    def count(rows: slice) -> float:
        squared = squared_distances(x[rows], y)
        partner = squared.diagonal(rows.start)[:, None]
        slack = _ROUNDING * (squared_norms(x[rows])[:, None] + partner)
        both = np.count_nonzero(squared < partner - slack) + np.count_nonzero(squared <= partner + slack)
        return float(both - len(squared)) / 2

    return sum(parallel_map(count, row_blocks(len(x), len(y), 4 * BLOCK_VALUES))) / (len(x) * (len(x) - 1))


def error_curve_area(predicted: ArrayLike, truth: ArrayLike, *, radius: float | None = None) -> float:
    """The area under the curve of the share of cells placed within `r` of their true position.

    This is the paper's accuracy for expression against space. It is lenient: compare it with the
    score of shuffled positions.

    Parameters
    ----------
    predicted, truth
        Each cell's predicted and true position, row for row.
    radius
        Where the curve ends. By default, the largest distance between two true positions.

    Returns
    -------
    The area over `radius`: 1 if every cell is in its true place.
    """
    placed, true = in_one_space(predicted, truth, paired=True)
    radius = _diameter(true) if radius is None else radius
    require_range("radius", radius, 0)
    errors = np.sqrt(squared_norms(placed - true))
    return float(np.mean(1 - np.minimum(errors / radius, 1)) if radius else np.mean(errors == 0))


def _diameter(points: Floats) -> float:
    centred = points - points.mean(axis=0)
    radii = np.sqrt(squared_norms(centred))
    at_least = np.sqrt(squared_norms(centred - centred[radii.argmax()]).max())
    # By the triangle inequality no other point can be an end of a longer chord.
    ends = centred[radii + radii.max() >= at_least * (1 - _ROUNDING)]
    chords = (squared_distances(ends[rows], ends).max() for rows in row_blocks(len(ends), len(ends)))
    return float(np.sqrt(max(chords)))
