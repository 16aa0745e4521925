"""The matched pairs of a coupling: checked, listed or drawn by their mass."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from scmrec._types import Floats, Ints


def as_coupling(coupling: Any, n_query: int, n_reference: int) -> csr_array:
    """A dense or sparse coupling, or each query cell's partner, as CSR of mass 1 with no stored zero."""
    if not issparse(coupling) and np.ndim(coupling) == 1:
        coupling = _from_partners(np.asarray(coupling), n_reference)
    plan = csr_array(coupling, dtype=np.float64, copy=True)
    if plan.shape != (n_query, n_reference):
        raise ValueError(
            f"The coupling has shape {plan.shape}, but the query has {n_query} cells and the reference "
            f"{n_reference}. Give the query first, and the cells that the coupling was made from."
        )
    if not (np.isfinite(plan.data).all() and (plan.data >= 0).all() and plan.data.any()):
        raise ValueError("The coupling must be finite and non-negative, and hold some mass.")
    plan.eliminate_zeros()
    plan.data /= plan.data.sum()
    return plan


def as_points(name: str, values: Any) -> Floats:
    """Finite float64 rows, one for each cell; a flat array is one coordinate."""
    points = np.asarray(values.toarray() if issparse(values) else values, dtype=np.float64)
    if points.ndim not in (1, 2) or points.size == 0:
        raise ValueError(f"{name} has shape {points.shape}. Give one row for each cell, and some cells.")
    if not np.isfinite(points).all():
        raise ValueError(f"{name} holds NaN or infinite values. Leave those cells out.")
    return points.reshape(len(points), -1)


def in_one_space(x: Any, y: Any, *, paired: bool = False) -> tuple[Floats, Floats]:
    """Two sets of points with the same coordinates and, if `paired`, the same number of rows."""
    first, second = as_points("The first array", x), as_points("The second array", y)
    if first.shape[1] != second.shape[1] or (paired and len(first) != len(second)):
        needed = "the same cells, row for row, in one space" if paired else "points of one space"
        raise ValueError(f"The arrays have shapes {first.shape} and {second.shape}. Give {needed}.")
    return first, second


def as_masses(weights: Any, n_cells: int) -> Floats:
    """Masses that sum to 1; equal ones if `weights` is None."""
    masses = np.ones(n_cells) if weights is None else np.asarray(weights, dtype=np.float64)
    if masses.shape != (n_cells,) or not (np.isfinite(masses).all() and masses.min() >= 0 < masses.max()):
        raise ValueError(f"weights must be {n_cells} finite, non-negative numbers, not all of them 0.")
    return np.asarray(masses / masses.sum())


def marginals(coupling: csr_array) -> tuple[Floats, Floats]:
    """The shares of the mass that each query cell and each reference cell holds."""
    rows, columns = (
        _row_masses(coupling),
        (np.ones(coupling.shape[0], coupling.dtype) @ coupling).astype(np.float64),
    )
    return rows / rows.sum(), columns / columns.sum()


def sample_pairs(coupling: csr_array, n_pairs: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw matched `(query cells, reference cells)` in proportion to their mass.

    Couplings with the same row sums give the same query cells for the same `rng`.
    """
    rows = draw(_row_masses(coupling), n_pairs, rng)
    chosen = coupling[rows]
    edges = np.concatenate([[0.0], np.cumsum(chosen.data / np.repeat(chosen.sum(1), np.diff(chosen.indptr)))])
    # Each chosen row now spans one unit of `edges`.
    entries = np.searchsorted(edges, edges[chosen.indptr[:-1]] + rng.random(n_pairs), side="right") - 1
    return rows, chosen.indices[np.minimum(entries, chosen.indptr[1:] - 1)]


def draw(masses: Floats, n_draws: int, rng: np.random.Generator) -> Ints:
    """One index from each of `n_draws` equal slices of the mass, shuffled. Free draws would vary more."""
    edges = np.cumsum(masses, dtype=np.float64)
    quantiles = (np.arange(1, n_draws + 1) - rng.random(n_draws)) / n_draws
    return rng.permutation(np.searchsorted(edges, quantiles * edges[-1]))


def _row_masses(coupling: csr_array) -> Floats:
    """This reads no column, unlike a product with ones."""
    return np.asarray(coupling.sum(axis=1), np.float64).ravel()


def _from_partners(partners: Ints, n_reference: int) -> csr_array:
    if partners.dtype.kind not in "iu" or partners.max(initial=0) >= n_reference:
        raise ValueError(f"A mapping must hold rows of the reference, under {n_reference}, or -1 for none.")
    rows = np.flatnonzero(partners >= 0)
    return csr_array((np.ones(len(rows)), (rows, partners[rows])), shape=(len(partners), n_reference))
