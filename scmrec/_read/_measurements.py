"""The matrices that `modality`, `layer` and `gene_symbols` name."""

from typing import Any, Literal, TypeAlias, cast

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import per_side, require_choice, require_key
from scmrec._types import PerSide
from scmrec.features import MODALITIES, Input

Modality: TypeAlias = Literal["auto", "rna", "atac", "activity", "protein", "other"]
Columns: TypeAlias = str | list[str] | None


def read_sides(
    query: AnnData,
    reference: AnnData,
    modality: PerSide[Modality],
    layer: PerSide[str | None],
    gene_symbols: PerSide[Columns],
) -> list[Input]:
    """The measurements of both sides, by options that take one value or a tuple."""
    options = (
        per_side("modality", modality),
        per_side("layer", layer),
        _symbol_columns(gene_symbols, query, reference),
    )
    return list(map(read_side, (query, reference), ("query", "reference"), *options))


def _symbol_columns(option: PerSide[Columns], query: AnnData, reference: AnnData) -> list[Columns]:
    """A column that is named for both sides need be in only one: the other may have symbols as its names."""
    if isinstance(option, tuple) or not option:
        # The type checker cannot tell a pair of options from one.
        return list(per_side("gene_symbols", cast(Any, option)))
    titles = option if isinstance(option, list) else [option]
    for title in titles:
        require_key(title, [*query.var.columns, *reference.var.columns], "query.var or reference.var")
    return [[title for title in titles if title in cells.var.columns] for cells in (query, reference)]


def read_side(cells: AnnData, side: str, modality: str, layer: str | None, gene_symbols: Columns) -> Input:
    """The measurements of one side. A frozen reference has them in `X`, and knows how they were read."""
    if (frozen := store.read_frozen(cells)) is not None:
        known = frozen["params"]
        layer = layer if layer is not None and layer in cells.layers else None
        modality = str(known["modality"]) if modality == "auto" else modality
        gene_symbols = gene_symbols or np.atleast_1d(known.get("gene_symbols", [])).tolist()
    require_choice("modality", modality, ("auto", *MODALITIES))
    if cells.n_vars == 0:
        raise ValueError(
            f"The {side} has no features. Check the filter that made it, or align with use_rep=."
        )
    advice = "A (query, reference) tuple with None reads a side's X."
    positions = np.asarray(cells.obsm["spatial"]) if "spatial" in cells.obsm else None
    return store.read_input(
        cells, side, layer, advice, modality=modality, gene_symbols=gene_symbols, positions=positions
    )
