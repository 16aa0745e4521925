"""Several files as the samples of one query."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import per_side, warn
from scmrec.features import Input, kind_of_values
from scmrec.features._sketch import unscaled_input

# Under the first share of the longest list of features, the files' common ones are warned of; under the
# second share of the shortest, the files are of different kinds.
_MOST_FEATURES, _SOME_FEATURES = 0.5, 0.5
_APART = "align each file by itself, to a reference that `scmrec reference` froze."


def join_samples(
    samples: Sequence[AnnData], paths: Sequence[Path], preparing: Mapping[str, Any] | None, key: str
) -> AnnData:
    """The cells of all files, on their common features. `preparing` is None if no measurement is read."""
    names = _names(paths)
    for cells, path in zip(samples, paths, strict=True):
        store.check_cells(cells, str(path))
    with store.quietly():
        for cells in samples:
            store.forget_results(cells, key)
        if not all(cells.var_names.equals(samples[0].var_names) for cells in samples):
            for cells in samples:
                cells.var_names_make_unique()
    if preparing is not None:
        _check_measurements(samples, paths, per_side("layer", preparing.get("layer"))[0])
    with store.quietly():
        obs = _all_columns([cells.obs for cells in samples])
        query = anndata.concat(samples, merge="same")
    codes = np.repeat(np.arange(len(names)), [cells.n_obs for cells in samples])
    obs[store.label_key(key, "sample")] = pd.Categorical.from_codes(codes, names)
    if not obs.index.is_unique:
        obs.index = [f"{cell}-{names[code]}" for cell, code in zip(obs.index, codes, strict=True)]
    with store.quietly():
        query.obs = obs
    return query


def _names(paths: Sequence[Path]) -> list[str]:
    """What tells the paths apart: without the folders and names that all begin or end with."""
    parts = [path.absolute().parts for path in paths]
    files = [path.resolve() for path in paths]
    if repeated := [path for path, own in zip(paths, files, strict=True) if files.count(own) > 1]:
        raise ValueError(f"{repeated[0]} is given twice as a query. Give each file once.")
    start, end = (_n_common([own[::step] for own in parts]) for step in (1, -1))
    names = [Path(*own[start : len(own) - end] or own[-1:]) for own in parts]
    stems = [name.with_suffix("").as_posix() if not end else name.as_posix() for name in names]
    return stems if len(set(stems)) == len(stems) else list(map(str, paths))


def _n_common(paths: list[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


def _all_columns(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all tables. A column that has no one type in them becomes text, which can be saved."""
    obs = pd.concat(tables)
    for title in obs.columns:
        types = [table[title].dtype for table in tables if title in table]
        if all(map(pd.api.types.is_bool_dtype, types)) and obs[title].dtype == object:
            obs[title] = obs[title].astype("boolean")
        elif all(isinstance(own, pd.CategoricalDtype) for own in types) and obs[title].dtype != object:
            obs[title] = obs[title].astype("category")
    for title in obs.columns[obs.dtypes == np.dtype(object)]:
        obs[title] = obs[title].map(str, na_action="ignore").astype("category")
    return obs


def _check_measurements(samples: Sequence[AnnData], paths: Sequence[Path], layer: str | None) -> None:
    """Compare what will be read: behind a scaled `X`, that is `.raw` or a layer."""
    given = [store.read_input(cells, str(path), layer) for cells, path in zip(samples, paths, strict=True)]
    read = list(map(unscaled_input, given))
    kinds = {_kind(*sides): path for *sides, path in zip(given, read, paths, strict=True)}
    if len(kinds) > 1:
        seen = ", and ".join(f"{path} holds {kind}" for kind, path in kinds.items())
        raise ValueError(f"{seen}. Name a layer of counts with layer=, or {_APART}")
    _check_features(read if _n_shared(given) else given, paths)


def _kind(given: Input, read: Input) -> str:
    if read is given:
        return kind_of_values(given)
    return (
        f"{kind_of_values(given)} with {kind_of_values(read)} in {read.where.removeprefix(f'{read.side}.')}"
    )


def _n_shared(sides: Sequence[Input]) -> int:
    return int(np.all([sides[0].var.index.isin(side.var.index) for side in sides], axis=0).sum())


def _check_features(sides: Sequence[Input], paths: Sequence[Path]) -> None:
    widths, n_shared = [len(side.var) for side in sides], _n_shared(sides)
    seen = f"The queries have {n_shared:,} features in common"
    if n_shared < _SOME_FEATURES * min(widths):
        raise ValueError(f"{seen}, though each has {min(widths):,} or more. Name them alike, or {_APART}")
    if n_shared < _MOST_FEATURES * max(widths):
        widest = paths[int(np.argmax(widths))]
        warn(f"{seen}, and only those are used of the {max(widths):,} in {widest}. To use all, {_APART}")
