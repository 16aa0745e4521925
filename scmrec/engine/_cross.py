"""A cost across the sides that comes as a matrix or a function, and not as coordinates."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from scmrec._blocks import map_rows, sample_rows
from scmrec._linalg import squared_norms
from scmrec._types import Floats, Ints
from scmrec.engine._arrays import require_finite

#: The cost between the given query cells and the given reference cells.
CrossCost: TypeAlias = Callable[[Ints, Ints], Floats]

_LANDMARKS = 256
_RANK = 48
# Weaker directions are the noise of the landmarks, which the inverse would blow up.
_CUTOFF = 1e-4


def matrix_cost(matrix: Floats, shape: tuple[int, int], rows: Ints, columns: Ints) -> CrossCost:
    """Read blocks of a matrix, which may lie on disk, among the used `rows` and `columns`."""
    if matrix.shape != shape:
        raise ValueError(f"cost has shape {matrix.shape}. Give query cells by reference cells: {shape}.")
    require_finite("cost", matrix)
    return lambda i, j: matrix[np.ix_(rows[i], columns[j])]


def metric_cost(metric: Callable[[Floats, Floats], Floats], x: Floats, y: Floats) -> CrossCost:
    """The square of the user's distance."""

    def cost(i: Ints, j: Ints) -> Floats:
        block = np.asarray(metric(x[i], y[j]), np.float64)
        if block.shape != (len(i), len(j)) or not np.isfinite(block).all():
            raise ValueError(
                f"Given {len(i)} and {len(j)} rows, the metric returned shape {block.shape}. It must return "
                "the finite distances between two blocks of rows, as scipy.spatial.distance.cdist does."
            )
        return np.square(block)

    return cost


def factorise(cost: CrossCost, n: int, m: int, rng: np.random.Generator) -> list[Floats]:
    """Coordinates whose squared distances approximate the cost, but for a constant in each row.

    The doubly centred cost of some landmarks is `-2 x y^T`, by its singular vectors. Every other cell
    is placed by its costs to the other side's landmarks (Nystrom's method).
    """
    rows, columns = sample_rows(n, _LANDMARKS, rng), sample_rows(m, _LANDMARKS, rng)
    core = np.asarray(cost(rows, columns), np.float64)
    row_means, column_means = core.mean(axis=1), core.mean(axis=0)
    left, strengths, right = np.linalg.svd((row_means[:, None] + column_means - core - core.mean()) / 2)
    rank = int(np.count_nonzero(strengths[:_RANK] > _CUTOFF * strengths[0] + 1e-12 * np.abs(core).max()))
    to_x, to_y = (vectors[:, :rank] / (-2 * np.sqrt(strengths[:rank])) for vectors in (right.T, left))

    def place_reference(block: slice) -> Floats:
        costs = cost(rows, np.arange(block.start, block.stop)).T
        placed = (costs - row_means) @ to_y
        return np.column_stack([placed, costs.mean(axis=1) - squared_norms(placed)])

    x = map_rows(lambda b: (cost(np.arange(b.start, b.stop), columns) - column_means) @ to_x, n, _LANDMARKS)
    y = map_rows(place_reference, m, _LANDMARKS)
    # What a column costs everyone becomes its height over the plane that the query lies in.
    y[:, -1] = np.sqrt(y[:, -1] - y[:, -1].min())
    return [np.column_stack([x, np.zeros(n)]).astype(np.float32), y.astype(np.float32)]
