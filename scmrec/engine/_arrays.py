"""Checking the caller's arrays, and cutting them down to the cells that have weight."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from scmrec._blocks import map_rows
from scmrec._checks import require_memory
from scmrec._types import Floats, Ints

# Squared distances must stay well inside float32's range.
_SMALLEST, _LARGEST = 1e-12, 1e12
# float32 products lose the distances between points that lie this many spreads from the origin.
_FAR = 50
_PEEK = 256
# A cell's distance to itself, as a share of the largest, beyond which it is no rounding.
_SELF_DISTANCE = 0.05


def read_weights(name: str, weights: Any, n_cells: int) -> tuple[Ints, Floats]:
    """The cells that have weight, and their masses, which sum to 1."""
    masses = np.ones(n_cells) if weights is None else np.asarray(weights)
    if masses.shape != (n_cells,) or masses.dtype.kind not in "fiub":
        raise ValueError(
            f"The {name}'s weights are {masses.dtype} values of shape {masses.shape}, but it has {n_cells} "
            "cells. Give weights=(query's, reference's), each None or one number for each cell."
        )
    if not np.isfinite(masses).all() or masses.min() < 0 or not masses.any():
        raise ValueError(f"The {name}'s weights must be finite and non-negative, and not all 0.")
    masses = masses.astype(np.float64) / masses.max()
    # Lighter cells than this would vanish in a float32 plan.
    used = np.flatnonzero(masses > 1e-20)
    return used, masses[used] / masses[used].sum()


def as_matrix(name: str, values: Any) -> Floats:
    """A dense matrix of numbers with one row for each cell, not copied where it already is one."""
    if hasattr(values, "obsm"):
        raise TypeError(f"{name} is an AnnData object. Give arrays, or call scmrec.tl.mrec_align.")
    if issparse(values):
        cure = "Reduce it to some dozens of dimensions first, as scmrec.pp.mrec_prepare does."
        require_memory(8 * values.shape[0] * values.shape[1], f"{name} as a dense array", cure)
        values = values.toarray()
    matrix = np.asarray(values)
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or 0 in matrix.shape:
        raise ValueError(
            f"{name} holds {matrix.dtype} values of shape {np.shape(values)}. Give a matrix of numbers "
            "with one row for each cell, and at least one row and one column."
        )
    return matrix


def require_finite(name: str, matrix: Floats) -> float:
    """Refuse NaN and infinite values, and return the largest magnitude."""
    extremes = map_rows(lambda rows: _row_extremes(matrix[rows]), len(matrix), matrix.shape[1])
    if len(bad := np.flatnonzero(~np.isfinite(extremes))):
        raise ValueError(
            f"{name} holds NaN or infinite values for {len(bad):,} of its cells. Remove those cells, or fill "
            "the values in."
        )
    return float(extremes.max())


def coordinates(sides: dict[str, Floats], *, movable: bool) -> list[Floats]:
    """Finite float32 coordinates. If `movable`, sides that lie far out move to the origin, all alike."""
    for name, matrix in sides.items():
        largest = require_finite(name, matrix)
        if largest > _LARGEST or 0 < largest < _SMALLEST:
            raise ValueError(
                f"The largest magnitude in {name} is {largest:.3g}. Rescale it to lie between "
                f"{_SMALLEST:g} and {_LARGEST:g}."
            )
    matrices = list(sides.values())
    if movable:
        peek = np.concatenate([m[:: max(1, len(m) // _PEEK)] for m in matrices], dtype=np.float64)
        if np.linalg.norm(origin := peek.mean(axis=0)) > _FAR * np.linalg.norm(peek.std(axis=0)):
            matrices = [matrix - origin for matrix in matrices]
    return [np.ascontiguousarray(matrix, np.float32) for matrix in matrices]


def require_complete(name: str, distances: Any) -> None:
    """Refuse a neighbour graph, whose missing entries would count as distances of 0."""
    if issparse(distances) and 2 * distances.nnz < distances.shape[0] * (distances.shape[1] - 1):
        raise ValueError(
            f"The precomputed matrix of {name} is sparse, like a neighbour graph, but distances must be "
            'complete. For distances along a graph, give coordinates and metric="geodesic".'
        )


def distance_matrix(name: str, matrix: Floats, used: Ints) -> Floats:
    """The distances between the used cells."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f'With metric="precomputed", {name} must be a square matrix of distances, not {matrix.shape}. '
            "A matrix across the sides goes in cost=."
        )
    matrix = matrix if len(used) == len(matrix) else matrix[np.ix_(used, used)]
    if np.abs(matrix.diagonal(), dtype=float).mean() > _SELF_DISTANCE * require_finite(name, matrix):
        raise ValueError(
            f"The precomputed matrix of {name} is not 0 on its diagonal, so it holds no distances between "
            "its own cells. Turn similarities into distances; a matrix across the sides goes in cost=."
        )
    return matrix


def read_codes(name: str, codes: Any, n_cells: int, used: Ints) -> Ints | None:
    """Integer codes of the used cells; None where no cell has one."""
    if codes is None:
        return None
    codes = np.asarray(codes)
    if codes.shape != (n_cells,) or codes.dtype.kind not in "iu":
        raise ValueError(
            f"{name} holds {codes.dtype} values of shape {codes.shape}. Give {n_cells} integer codes, "
            "with -1 where the value is not known."
        )
    codes = np.maximum(codes[used].astype(np.intp), -1)
    return codes if codes.max() >= 0 else None


def read_counts(name: str, counts: Any, n_cells: int, used: Ints, *, signed: bool) -> csr_array | None:
    """The used cells' counts, with no stored zero; or, if `signed`, any values of their features."""
    if counts is None:
        return None
    matrix = csr_array(counts if issparse(counts) else as_matrix("counts", counts), dtype=np.float32)
    least, most = matrix.data.min(initial=0), matrix.data.max(initial=0)
    if matrix.shape[0] != n_cells or not np.isfinite([least, most]).all() or (least < 0 and not signed):
        rule = "" if signed else ", none of them negative"
        raise ValueError(f"The {name}'s counts must have {n_cells} rows of finite values{rule}.")
    if not matrix.data.all():
        matrix = matrix.copy()
        matrix.eliminate_zeros()
    return matrix if len(used) == n_cells else matrix[used]


def read_quality(name: str, quality: Any, n_cells: int, used: Ints) -> Floats | None:
    """The used cells' quality; None where it tells none of them from another."""
    if quality is None:
        return None
    values = np.asarray(quality, np.float32)
    if values.shape != (n_cells,) or not ((values >= 0) & (values <= 1)).all():
        raise ValueError(f"The {name}'s quality must be {n_cells} numbers from 0 to 1.")
    return values[used] if values[used].min() < 1 else None


def require_one_width(what: str, x: Floats, y: Floats) -> None:
    """Refuse coordinates that cannot lie in one space."""
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"{what} must lie in one space, but the query has {x.shape[1]} dimensions and the reference "
            f'{y.shape[1]}. Sides with nothing in common are matched with mode="gromov".'
        )


def _row_extremes(block: Floats) -> Floats:
    """Each row's largest magnitude if any is not finite; else the block's, which is much faster."""
    top = max(abs(float(block.max())), abs(float(block.min())))
    return np.full(len(block), top) if np.isfinite(top) else np.abs(block).max(axis=1).astype(np.float64)
