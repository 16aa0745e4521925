"""Few coordinates that keep the distances between rows: classical and metric scaling."""

import numpy as np

from scmrec._types import Floats

# Stress majorisation ends when a step moves the points by less than this share of their spread.
_TOLERANCE = 1e-4
_MOST_STEPS = 300
# Distances under this share of the mean one all weigh about the same.
_NEAR = 0.02


def classical_scaling(rows: Floats, n: int) -> Floats:
    """The rows' coordinates on their `n` principal axes; zeros for axes that they lack."""
    from scipy.linalg import eigh

    first = max(0, len(rows) - n)
    variances, axes = eigh(_gram(rows), subset_by_index=(first, len(rows) - 1))
    coordinates = (axes * np.sqrt(np.maximum(variances, 0)))[:, ::-1]
    coordinates *= np.sign(coordinates[np.abs(coordinates).argmax(axis=0), np.arange(len(variances))])
    return np.pad(coordinates, ((0, 0), (0, n - len(variances))))


def metric_scaling(rows: Floats, n: int) -> Floats:
    """`n` coordinates whose distances are nearest to the rows' own: SMACOF from classical scaling.

    Errors count relative to the distance, which keeps branches from being laid over each other.
    """
    wanted, layout = _distances(_gram(rows)), classical_scaling(rows, n).astype(np.float32)
    if not wanted.any():
        return layout
    weights = (wanted / wanted.mean() + _NEAR) ** -2
    # The added 1 makes the Laplacian invertible, and changes nothing for a centred layout.
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1).astype(np.float32)
    pulls = (weights * wanted).astype(np.float32)
    for _ in range(_MOST_STEPS):
        ratios = _ratios(pulls, layout)
        moved = inverse @ (ratios.sum(axis=1)[:, None] * layout - ratios @ layout) - layout
        # Nearly twice the Guttman step still lowers the stress, in half as many steps.
        layout += 1.8 * moved
        if np.linalg.norm(moved) <= _TOLERANCE * np.linalg.norm(layout):
            break
    return layout


def _ratios(pulls: Floats, layout: Floats) -> Floats:
    """`pulls` over the layout's distances, which are kept from zero where points coincide."""
    present = np.full_like(pulls, (1e-4 * layout.std()) ** 2 + 1e-30)
    for axis in np.ascontiguousarray(layout.T):
        gaps = axis[:, None] - axis
        present += np.square(gaps, out=gaps)
    return np.divide(pulls, np.sqrt(present, out=present), out=present)


def _gram(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    return np.asarray(centred @ centred.T)


def _distances(gram: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, 0)))
