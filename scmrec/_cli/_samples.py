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
from scmrec.features import kind_of_values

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
        obs = _all_columns([cells.obs for cells in samples])
        query = anndata.concat(samples, merge="same")
    if preparing is not None:
        _check_features(query, samples, paths)
        _check_values(samples, paths, per_side("layer", preparing.get("layer"))[0])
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
    for title in obs.columns[obs.dtypes == np.dtype(object)]:
        obs[title] = obs[title].map(str, na_action="ignore").astype("category")
    return obs


def _check_features(query: AnnData, samples: Sequence[AnnData], paths: Sequence[Path]) -> None:
    widths = [cells.n_vars for cells in samples]
    seen = f"The queries have {query.n_vars:,} features in common"
    if query.n_vars < _SOME_FEATURES * min(widths):
        raise ValueError(f"{seen}, though each has {min(widths):,} or more. Name them alike, or {_APART}")
    if query.n_vars < _MOST_FEATURES * max(widths):
        widest = paths[int(np.argmax(widths))]
        warn(f"{seen}, and only those are used of the {max(widths):,} in {widest}. To use all, {_APART}")


def _check_values(samples: Sequence[AnnData], paths: Sequence[Path], layer: str | None) -> None:
    kinds = {
        kind_of_values(store.read_input(cells, str(path), layer)): path
        for cells, path in zip(samples, paths, strict=True)
    }
    if len(kinds) > 1:
        seen = ", and ".join(f"{path} holds {kind}" for kind, path in kinds.items())
        raise ValueError(f"{seen}. Name a layer of counts with layer=, or {_APART}")
