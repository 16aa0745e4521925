"""Carry more of the reference across a stored coupling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, issparse

from scmrec import _store as store
from scmrec._blocks import workers
from scmrec._checks import as_generator, require_key, require_memory
from scmrec._read import is_amount, names_in, read_column
from scmrec._types import Floats, Seed
from scmrec.features import find_features, read_expression, read_values
from scmrec.manifold import smooth as low_pass
from scmrec.tl._labels import Labelling, count_votes
from scmrec.transfer import project


def mrec_transfer(
    query: AnnData,
    reference: AnnData,
    *,
    obs: str | Sequence[str] | None = None,
    obsm: str | Sequence[str] | None = None,
    var_names: str | Sequence[str] | None = None,
    layer: str | None = None,
    smooth: bool = False,
    min_confidence: float = 0.0,
    probabilities: bool = False,
    key: str = "mrec",
    copy: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData] | None:
    """Transfer labels, numbers, coordinates or expression from the reference, without aligning again.

    Parameters
    ----------
    query, reference
        The two data sets, after `scmrec.tl.mrec_align`. The query may since have been subset.
    obs
        Columns of `reference.obs`. Labels are voted on, and floats are averaged. Integers count as
        labels if they look like cluster numbers: at most 100 values, each of which recurs.
    obsm
        Entries of `reference.obsm` to average, such as `"spatial"` or `"X_umap"`; `"X"` is its matrix.
    var_names
        Features of the reference to impute, by `var_names` or by their symbols or IDs in `var`. Counts are
        first normalised: RNA and ATAC to `log(1 + counts per 10,000)`, antibodies by CLR. Logarithms and
        intensities stay as they are. `.raw` or a layer of counts is read if `X` is scaled or lacks a feature.
    layer
        A layer of the reference whose values to average as they are.
    smooth
        Also filter the averages over the query's own neighbour graph, as `scmrec.pp.magic` does.
    min_confidence
        Cells whose confidence in a label is lower stay unassigned.
    probabilities
        Also store each label's probability.
    key
        The `key_added` of the alignment.
    copy
        Return changed copies, and leave the objects as they are.
    n_jobs
        The number of threads; all cores by default.
    rng
        A seed or a generator, for the neighbour graph of `smooth`.

    Returns
    -------
    `(query, reference)` if `copy`. A cell without a match gets missing values. It writes

    - `query.obs["mrec_<column>"]` for each of `obs`, and for labels `["mrec_<column>_confidence"]`;
    - `query.obsm["mrec_<column>_probabilities"]`, on request;
    - `query.obsm["mrec_<entry>"]` for each of `obsm`;
    - `query.obsm["mrec_imputed"]`, a DataFrame with a column for each of `var_names`.
    """
    columns, entries, features = names_in(obs), names_in(obsm), names_in(var_names)
    if not (columns or entries or features):
        raise ValueError("There is nothing to transfer. Name it with obs=, obsm= or var_names=.")
    alignment = store.read_alignment(query, reference, key)
    if copy:
        query, reference = store.copy_pair(query, reference)
    labelling, edit = Labelling(key, min_confidence, probabilities), store.open_transfer(query, key)
    generator = as_generator(rng)

    def average(values: Any) -> Floats:
        means = project(alignment.coupling, values)
        return _smoothed(means, store.read_own_space(query, key), generator) if smooth else means

    with workers(n_jobs):
        for column in columns:
            series = read_column(reference, "reference", column)
            if is_amount(series):
                numbers = series.to_numpy(np.float64, na_value=np.nan)
                store.put_values(edit, "obs", column, average(numbers[:, None])[:, 0], key)
            else:
                labels = labelling.claim(edit, reference, column)
                votes = count_votes(alignment, labels)
                labelling.put(edit, reference, column, labels, votes, alignment.agreement)
        for entry in entries:
            values, names = _read_entry(reference, entry, query.n_obs)
            means = average(values)
            store.put_values(
                edit, "obsm", entry, means if names is None else store.table(query, means, names), key
            )
        if features:
            values, names = _read_features(query, reference, features, layer, key)
            store.put_imputed(edit, average(values), names, key)
    store.commit(edit)
    return (query, reference) if copy else None


def _read_entry(reference: AnnData, entry: str, n_cells: int) -> tuple[Any, Any]:
    """The entry as a matrix of numbers, and its column names if it has any."""
    if entry == "X":
        _require_fits(n_cells, reference.n_vars, np.float32)
        return read_values(store.read_input(reference, "reference", None), np.arange(reference.n_vars)), None
    require_key(entry, reference.obsm, "reference.obsm")
    stored = reference.obsm[entry]
    values = stored if issparse(stored) else np.asarray(stored).reshape(reference.n_obs, -1)
    if values.dtype.kind not in "fiub":
        raise TypeError(
            f"reference.obsm[{entry!r}] holds more than numbers. Put labels in obs, and use obs=."
        )
    _require_fits(n_cells, values.shape[1], values.dtype)
    return values, stored.columns if isinstance(stored, pd.DataFrame) else None


def _read_features(
    query: AnnData, reference: AnnData, names: list[str], layer: str | None, key: str
) -> tuple[csr_array, list[str]]:
    """The values of every feature that has one of these names, in their order, and its name."""
    prepared = query.uns.get(store.prepared_key(query, key), {})
    stored = layer
    if layer is None and reference.X is None:
        stored = store.layer_called(reference, "reference", prepared.get("reference_matrix"))
    elif (frozen := store.read_frozen(reference)) is not None and layer == frozen["params"].get("layer"):
        stored = None
    modality = str(prepared.get("reference_modality", "auto"))
    found = find_features(store.read_input(reference, "reference", stored, modality=modality), names)
    side, columns, titles = found[0]
    _require_fits(query.n_obs, len(columns), np.float32)
    return read_expression(found) if layer is None else (read_values(side, columns), titles)


def _require_fits(n_cells: int, n_columns: int, dtype: Any) -> None:
    require_memory(
        n_cells * n_columns * np.result_type(dtype, np.float32).itemsize,
        f"A dense table of {n_cells:,} cells by {n_columns:,} columns",
        "Ask for fewer at a time, or transfer to a subset of the query.",
    )


def _smoothed(means: Floats, points: Floats, rng: np.random.Generator) -> Floats:
    known = ~np.isnan(means).any(axis=1) & ~np.isnan(points[:, 0])
    if known.sum() > 1:
        means[known] = low_pass(points[known], means[known], rng=rng)
    return means
