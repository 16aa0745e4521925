"""Where an object keeps its measurements: in `X` or a layer, and unscaled beside a scaled `X`."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from anndata import AnnData

from scmrec._store._edit import read_layer
from scmrec.features import Input

# What layers of counts are called, and then those of their logarithms, without case or punctuation.
_UNSCALED = ("counts", "count", "rawcounts", "umicounts", "umis", "umi", "raw", "logcounts", "lognorm")


def read_input(adata: AnnData, side: str, layer: str | None, advice: str = "", **options: Any) -> Input:
    """`X` or a layer with its features; `options` are further fields of `Input`."""
    matrix, where = read_layer(adata, side, layer, advice)
    given = Input(side, where, matrix, _in_memory(adata.var), **options)
    return given if layer is not None else replace(given, substitutes=partial(_unscaled, adata, given))


def layer_called(adata: AnnData, side: str, where: str | None) -> str | None:
    """The layer that errors and records call `where`, if there is one."""
    named = (name for name in adata.layers if name is not None)
    return next((name for name in named if read_layer(adata, side, name)[1] == where), None)


def _unscaled(adata: AnnData, given: Input) -> list[Input]:
    """Layers of counts and `.raw`. Scaling often follows a choice of genes, so the widest comes first."""
    layers = {re.sub(r"[\W_]", "", name.casefold()): name for name in adata.layers if name is not None}
    stored = (read_layer(adata, given.side, layers[name]) for name in _UNSCALED if name in layers)
    found = [replace(given, matrix=matrix, where=where) for matrix, where in stored]
    if adata.raw is not None:
        var = _in_memory(adata.raw.var)
        # Symbols are often added after `.raw` was set. Types would cut it to the features that `X` kept.
        titles = [title for title in given.var if title not in {*var, "feature_types", "feature_type"}]
        added = given.var.loc[~given.var.index.duplicated(), titles]
        found.append(replace(given, matrix=adata.raw.X, where=f"{given.side}.raw.X", var=var.join(added)))
    return sorted(found, key=lambda each: -len(each.var))


def _in_memory(var: Any) -> pd.DataFrame:
    return var if isinstance(var, pd.DataFrame) else var.to_memory()
