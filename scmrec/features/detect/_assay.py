"""One side as `features` sees it, and what is made of two."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from scmrec._blocks import parallel_map
from scmrec._types import Floats, Ints
from scmrec.features.detect._modality import (
    choose_declared,
    declared_columns,
    named_modality,
    valued_modality,
)
from scmrec.features.detect._names import feature_keys, namings
from scmrec.features.detect._values import Values, detect_values, has_unit_variances
from scmrec.features.io._lazy import is_lazy
from scmrec.features.io._source import Source, open_source
from scmrec.features.io._sparse import Block


@dataclass(frozen=True)
class Input:
    """A side as the user gave it. `where` names the matrix in errors."""

    side: str
    where: str
    matrix: Any
    var: pd.DataFrame
    modality: str = "auto"
    gene_symbols: str | list[str] | None = None
    positions: Floats | None = None
    #: Lists the side's other matrices, to be tried in turn if this one is scaled.
    substitutes: Callable[[], list["Input"]] = list


@dataclass(frozen=True)
class Assay:
    """A side cut to one modality, with a `sample` of its raw rows, whose numbers are `sampled`."""

    side: str
    modality: str
    source: Source
    sample: Block
    sampled: Ints
    values: Values
    #: Symbols, where the side has them; `aliases` are its other lists of names.
    names: pd.Index
    aliases: list[pd.Index]
    var: pd.DataFrame
    positions: Floats | None
    #: Sums the source's features into those of `sample` and `names`, where they differ.
    merge: Any = None

    def take(self, rows: Ints) -> Block:
        """These rows, with the features of the sample."""
        return self.source.take(rows) if self.merge is None else self.source.take(rows) @ self.merge

    def map(self, function: Callable[[Block], Floats]) -> Floats:
        """`function` of all rows, which are not read again if the sample holds them all."""
        source = self.source
        if len(self.sampled) == source.shape[0]:
            source = source.loaded(self.sample)
        elif self.merge is not None:
            function = partial(_after_merge, self.merge, function)
        return source.map(function, f"Preparing the {self.side}")


def _after_merge(merge: Any, function: Callable[[Block], Floats], block: Block) -> Floats:
    return function(block @ merge)


@dataclass(frozen=True)
class Preparation:
    """Coordinates of the query and the reference, with NaN for an empty cell, and the mode they call for."""

    coordinates: tuple[Floats, Floats]
    mode: str
    notes: dict[str, Any]
    doubts: list[str]
    linked: tuple[Floats, Floats] | None = None
    #: For a sample of each side's cells, sparse: two RNA sides' counts, or two modalities' linked features.
    counts: tuple[Any, ...] | None = None
    #: Within one modality, how surely each barcode is a cell.
    quality: tuple[Floats, Floats] | None = None


def open_assays(query: Input, reference: Input, has_genes: bool, rng: np.random.Generator) -> list[Assay]:
    """Sample both sides, and settle their modalities and what their values are."""
    sides = query, reference
    declared = [declared_columns(side.var) for side in sides]
    if any(len(columns) > 1 for columns in declared):
        offers = _offers(query, declared[0]), _offers(reference, declared[1])
        if _are_other_panels(sides, declared):
            offers = _without_protein(offers[0]), _without_protein(offers[1])
        chosen = choose_declared(offers, has_genes)
    else:
        chosen = query.modality, reference.modality
    # A cluster takes work only from the caller's thread, so Dask arrays are opened in turn.
    each = map if any(is_lazy(side.matrix) for side in sides) else parallel_map
    assays = list(each(lambda job: _open(*job), zip(sides, declared, chosen, rng.spawn(2), strict=True)))
    assays = _agreed(assays, [side.modality == "auto" for side in sides])
    return [_settled(_unscaled(assay, side, rng)) for assay, side in zip(assays, sides, strict=True)]


def open_assay(side: Input, rng: np.random.Generator) -> Assay:
    """A data set that has no partner."""
    return _settled(_unscaled(_open(side, declared_columns(side.var), side.modality, rng), side, rng))


def _offers(side: Input, declared: dict[str, Ints]) -> list[str]:
    if side.modality != "auto":
        return [side.modality]
    return list(declared) or [named_modality(namings(side.var, side.gene_symbols, side.side)[0]) or "rna"]


def _are_other_panels(sides: tuple[Input, Input], declared: list[dict[str, Ints]]) -> bool:
    """Whether the sides' antibodies have no name in common, as when one side's are only hashtags."""
    in_query, in_reference = (
        feature_keys(namings(side.var.iloc[own.get("protein", slice(None))], side.gene_symbols, side.side)[0])
        for side, own in zip(sides, declared, strict=True)
    )
    return bool(in_query.intersection(in_reference).empty)


def _without_protein(offers: list[str]) -> list[str]:
    return [modality for modality in offers if modality != "protein"] or offers


def _open(side: Input, declared: dict[str, Ints], wanted: str, rng: np.random.Generator) -> Assay:
    modality, var, columns = side.modality, side.var, None
    if declared and modality == "auto":
        modality = wanted if wanted in declared else next(iter(declared))
    if modality in declared and len(declared[modality]) < len(var):
        columns = declared[modality]
        var = var.iloc[columns]
    elif len(declared) > 1 and modality != "other":
        raise ValueError(
            f"modality={modality!r}, but the feature types in {side.side}.var are {' and '.join(declared)}. "
            "Choose one of those."
        )
    names, *aliases = namings(var, side.gene_symbols, side.side)
    source = open_source(side.matrix, side.where, columns)
    sampled = source.sample(rng)
    sample = source.take(sampled)
    source = replace(source, values_per_row=max(source.values_per_row, sample.nnz // len(sampled)))
    values = detect_values(sample)
    if modality == "auto":
        modality = named_modality(names) or valued_modality(names, sample, values)
    # A column of names beside peaks holds their nearest genes, which do not name them.
    aliases = [] if modality == "atac" else aliases
    return Assay(side.side, modality, source, sample, sampled, values, names, aliases, var, side.positions)


def _agreed(assays: list[Assay], guessed: list[bool]) -> list[Assay]:
    """Sides with much the same features have one modality, even if one side's values hid it."""
    narrow, wide = sorted(assays, key=lambda assay: len(assay.names))
    if narrow.modality == wide.modality or not any(guessed):
        return assays
    # A panel of genes has only a few of the other side's, so it is measured by its own length.
    is_panel = all(guessed) and wide.modality == "rna" and wide.values.proven and _may_be_genes(narrow)
    enough = len((narrow if is_panel else wide).names) / 2
    if len(narrow.names) <= enough:
        return assays
    if len(feature_keys(narrow.names).intersection(feature_keys(wide.names))) <= enough:
        return assays
    given = [assay.modality for assay, is_guess in zip(assays, guessed, strict=True) if not is_guess]
    # Only counts that were recovered outweigh a side that looked like plain numbers.
    found = [assay.modality for assay in assays if assay.modality != "other" and assay.values.proven]
    modality = [*given, *found, "other"][0]
    return [replace(assay, modality=modality) for assay in assays]


def _may_be_genes(assay: Assay) -> bool:
    return assay.modality == "other" and assay.positions is None and named_modality(assay.names) is None


def _unscaled(assay: Assay, side: Input, rng: np.random.Generator) -> Assay:
    """In place of scaled genes or peaks, the first of the side's other matrices that is not scaled."""
    if assay.modality not in ("rna", "atac") or not is_scaled(assay):
        return assay
    others = (replace(other, modality=assay.modality) for other in side.substitutes())
    opened = (_open(other, declared_columns(other.var), other.modality, rng.spawn(1)[0]) for other in others)
    return next((other for other in opened if not is_scaled(other)), assay)


def is_scaled(assay: Assay) -> bool:
    """Whether the features were centred, or divided by their spread."""
    return assay.values.kind == "plain" or (not assay.values.proven and has_unit_variances(assay.sample))


def _settled(assay: Assay) -> Assay:
    """The assay with the values that its modality allows."""
    values, where = assay.values, assay.source.decode.where
    if values.kind == "plain" and assay.modality in ("rna", "atac"):
        raise ValueError(
            f"{where} has negative values, so it looks scaled, but {assay.modality.upper()} must be counts "
            f"or log-normalised. Name the layer of counts with layer=, or keep them in {assay.side}.raw."
        )
    is_intensity = assay.modality == "protein" and not values.proven
    if assay.modality != "other" and not is_intensity:
        return assay
    source = assay.source.precise()
    sample = assay.sample if source.decode.dtype == assay.sample.dtype else source.take(assay.sampled)
    return replace(assay, values=Values("plain"), source=source, sample=sample)
