"""Few coordinates that keep the distances between rows: classical and metric scaling."""

import numpy as np

from scmrec._types import Floats

# Stress majorisation ends when a step moves the points by less than this share of their spread.
_TOLERANCE = 1e-4
_MOST_STEPS = 300


def classical_scaling(rows: Floats, n: int) -> Floats:
    """The rows' coordinates on their `n` principal axes; zeros for axes that they lack."""
    from scipy.linalg import eigh

    first = max(0, len(rows) - n)
    variances, axes = eigh(_gram(rows), subset_by_index=(first, len(rows) - 1))
    coordinates = (axes * np.sqrt(np.maximum(variances, 0)))[:, ::-1]
    coordinates *= np.sign(coordinates[np.abs(coordinates).argmax(axis=0), np.arange(len(variances))])
    return np.pad(coordinates, ((0, 0), (0, n - len(variances))))


def metric_scaling(rows: Floats, n: int) -> Floats:
    """`n` coordinates whose distances are nearest to the rows' own: SMACOF from classical scaling."""
    wanted, layout = _distances(_gram(rows)).astype(np.float32), classical_scaling(rows, n).astype(np.float32)
    for _ in range(_MOST_STEPS):
        ratios = _ratios(wanted, layout)
        moved = (ratios.sum(axis=1)[:, None] * layout - ratios @ layout) / len(layout) - layout
        # Nearly twice the Guttman step still lowers the stress, in half as many steps.
        layout += 1.8 * moved
        if np.linalg.norm(moved) <= _TOLERANCE * np.linalg.norm(layout):
            break
    return layout


def _ratios(wanted: Floats, layout: Floats) -> Floats:
    """Wanted over present distances. Points that coincide push each other nowhere."""
    present = np.full_like(wanted, (1e-4 * layout.std()) ** 2 + 1e-30)
    for axis in np.ascontiguousarray(layout.T):
        gaps = axis[:, None] - axis
        present += np.square(gaps, out=gaps)
    return np.divide(wanted, np.sqrt(present, out=present), out=present)


def _gram(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    return np.asarray(centred @ centred.T)


def _distances(gram: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, 0)))
