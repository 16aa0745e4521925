"""What a registration reads of two slices: their positions, and their expression in one space."""

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array, issparse

from scmrec import _store as store
from scmrec._blocks import sample_rows
from scmrec._checks import per_side
from scmrec._linalg import principal_axes
from scmrec._read import in_order_of, measured_cells, read_representation, read_sides
from scmrec._types import Floats
from scmrec.features import prepare

_SIDES = ("query", "reference")
# Later components hardly vary over space.
_N_COMPS = 30
# Cells of each side on which a wide representation is reduced to that many components.
_SAMPLE = 10_000


def read_positions(query: AnnData, reference: AnnData, names: tuple[str, str]) -> tuple[Floats, Floats]:
    """Both sides' positions, which have the same number of axes."""
    x, y = map(store.read_positions, (query, reference), _SIDES, names)
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"The query's positions have {x.shape[1]} columns, and the reference's {y.shape[1]}. Give both "
            "the same axes; for a flat section, leave out its height."
        )
    return x, y


def read_expression(
    query: AnnData,
    reference: AnnData,
    rng: np.random.Generator,
    *,
    modality: Any,
    layer: Any,
    gene_symbols: Any,
    use_rep: Any,
) -> tuple[tuple[Floats, Floats], list[str]]:
    """Coordinates that compare across the sides, with NaN for an empty cell; and reasons to doubt them."""
    if use_rep is not None:
        if (modality, layer, gene_symbols) != ("auto", None, None):
            raise ValueError(
                "With use_rep, modality=, layer= and gene_symbols= have no effect. Leave them out."
            )
        return _own(query, reference, per_side("use_rep", use_rep), rng), []
    sides = read_sides(query, reference, modality, layer, gene_symbols)
    # With its positions, a side of few features would be embedded by them, and not by the features.
    inputs = [replace(side, positions=None) for side in sides]
    made = prepare(*inputs, genes=None, links=None, n_comps=_N_COMPS, rng=rng)
    if made.mode not in ("wasserstein", "fused"):
        # The cures that are offered for an alignment do not all exist here.
        causes = [sentence for sentence in " ".join(made.doubts).split(". ") if "=" not in sentence]
        raise ValueError(
            f"Slices are registered by their expression, and these do not compare. {'. '.join(causes)}. "
            "Name the features with gene_symbols=, other values with layer=, or coordinates in one space "
            "with use_rep=."
        )
    return made.linked or made.coordinates, made.doubts


def _own(
    query: AnnData, reference: AnnData, names: tuple[str, str], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    (x, x_names), (y, y_names) = map(read_representation, (query, reference), _SIDES, names)
    if x.ndim != 2 or x.shape[1:] != y.shape[1:] or not {x.dtype.kind, y.dtype.kind} <= set("fiub"):
        raise ValueError(
            f"use_rep names {x.dtype} of shape {x.shape} in the query, and {y.dtype} of shape {y.shape} in "
            "the reference. Give numbers in one space, with the same columns on both sides."
        )
    sides = [csr_array(z) if issparse(z) else z for z in (in_order_of(x, x_names, y_names), y)]
    filled = list(map(measured_cells, sides, names))
    for side, name, matrix, usable in zip(_SIDES, names, sides, filled, strict=True):
        if not np.isfinite(matrix.data if issparse(matrix) else matrix[usable]).all():
            raise ValueError(f"The {side}'s {name!r} holds NaN or infinite values. Remove those cells.")
    axes = np.eye(x.shape[1], dtype=np.float32) if x.shape[1] <= _N_COMPS else None
    if axes is None:
        rows = (np.flatnonzero(usable)[sample_rows(int(usable.sum()), _SAMPLE, rng)] for usable in filled)
        samples = [matrix[own].astype(np.float32) for matrix, own in zip(sides, rows, strict=True)]
        axes = principal_axes(samples, _N_COMPS, rng)[0]
    x, y = (np.where(usable[:, None], z @ axes, np.nan) for z, usable in zip(sides, filled, strict=True))
    return x, y
