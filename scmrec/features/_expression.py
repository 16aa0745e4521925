"""The values of a few features that the user names, for transfer."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from scmrec._blocks import sample_rows
from scmrec._checks import suggest
from scmrec._types import Floats, Ints
from scmrec.features.detect._assay import Input
from scmrec.features.detect._modality import declared_columns, named_modality, valued_modality
from scmrec.features.detect._names import all_namings, feature_keys, namings
from scmrec.features.detect._values import detect_values, has_unit_variances
from scmrec.features.embed._normalise import Normaliser
from scmrec.features.io._source import open_source
from scmrec.features.io._sparse import Block

# Cells that are enough to tell the kind of the values.
_GLANCE = 256


def find_features(side: Input, names: Sequence[str]) -> list[tuple[Input, Ints, list[str]]]:
    """Each of the side's matrices that has all these features, with their columns and a name for each."""
    sides = [side, *side.substitutes()]
    places = [_places(each.var, names) for each in sides]
    found = [
        (each, np.concatenate(own), [name for name, at in zip(names, own, strict=True) for _ in at])
        for each, own in zip(sides, places, strict=True)
        if all(map(len, own))
    ]
    if found:
        return found
    widest = max(range(len(sides)), key=lambda i: len(sides[i].var))
    name = next(name for name, at in zip(names, places[widest], strict=True) if not len(at))
    known = namings(sides[widest].var, None, side.side)[0]
    raise KeyError(f"{name!r} is not in {side.side}.var_names or a column of its var. {suggest(name, known)}")


def read_values(side: Input, columns: Ints) -> Block:
    """These columns of all cells, as they are stored."""
    return open_source(side.matrix, side.where, columns).take(np.arange(side.matrix.shape[0]))


def kind_of_values(side: Input) -> str:
    """In words, what the matrix holds. Matrices of one kind may be stacked."""
    source = open_source(side.matrix, side.where)
    values = detect_values(source.take(sample_rows(source.shape[0], _GLANCE, np.random.default_rng(0))))
    if values.kind == "logged":
        return f"logarithms to base {values.base:.3g}"
    return "scaled values" if values.kind == "plain" else "counts" if values.whole else "normalised counts"


def read_expression(found: list[tuple[Input, Ints, list[str]]]) -> tuple[Block, list[str]]:
    """Normalised values from the first matrix of `find_features` that is not scaled, or else the first."""
    for side, columns, names in found:
        if (values := _normalised(side, columns)) is not None:
            return values, names
    side, columns, names = found[0]
    return read_values(side, columns), names


def _places(var: pd.DataFrame, names: Sequence[str]) -> list[Ints]:
    """The columns of each name: in `var_names`, or else in the first other list of names that has it."""
    exact = (var.index.get_indexer_for([name]) for name in names)
    places = [at[at >= 0] for at in exact]
    for naming in () if all(map(len, places)) else all_namings(var):
        keys = feature_keys(naming)
        for i in (i for i, at in enumerate(places) if not len(at)):
            at = keys.get_indexer_for(feature_keys([str(names[i]), "-"])[:1])
            places[i] = at[at >= 0]
    return places


def _normalised(side: Input, columns: Ints) -> Block | None:
    """Each kind of feature has a depth of its own: a cell's antibody counts say nothing of its RNA's."""
    kinds = declared_columns(side.var) or {side.modality: np.arange(len(side.var))}
    stored = read_values(side, columns)
    parts, order = [], []
    for modality, own in kinds.items():
        if len(wanted := np.flatnonzero(np.isin(columns, own))):
            if (part := _of_one_kind(side, modality, own, stored[:, wanted])) is None:
                return None
            parts.append(part)
            order.append(wanted)
    others = np.setdiff1d(np.arange(len(columns)), np.concatenate([[], *order]))
    joined = sparse.hstack([*parts, stored[:, others]], "csr")
    return joined[:, np.argsort(np.concatenate([*order, others]))]


def _of_one_kind(side: Input, modality: str, own: Ints, stored: Block) -> Block | None:
    source = open_source(side.matrix, side.where, own if len(own) < len(side.var) else None)
    sample = source.take(source.sample(np.random.default_rng(0)))
    values = detect_values(sample)
    if modality == "auto":
        names = namings(side.var, None, side.side)[0]
        modality = named_modality(names) or valued_modality(names, sample, values)
    if modality == "other" or (modality == "protein" and not values.whole):
        return stored
    if values.kind == "plain" or (not values.proven and has_unit_variances(sample)):
        return None
    if values.kind != "counts":
        return stored
    normalise = Normaliser("geometric" if modality == "protein" else "total")
    return normalise.logged(stored, source.map(partial(_factors, normalise)))


def _factors(normalise: Normaliser, block: Block) -> Floats:
    return normalise.linear(block)[1]
