"""A reference, frozen into a small object that can be shared."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix, issparse

from scmrec import _store as store
from scmrec._blocks import workers
from scmrec._checks import as_generator, require_key, require_range
from scmrec._read import (
    Columns,
    Modality,
    as_labels,
    is_amount,
    names_in,
    read_batches,
    read_column,
    read_coordinates,
    read_side,
)
from scmrec._types import Bools, Floats, Ints, Seed
from scmrec.engine import integrate
from scmrec.features import Draw, draw_cells, fit_budget

# A column of whole numbers with more values than this holds amounts, not clusters.
_MOST_CLUSTERS = 1000
# Each label needs room for one cell of this many values.
_LEAST_VALUES = 100


def mrec_reference(
    reference: AnnData,
    *,
    labels: str | Sequence[str],
    batch_key: str | None = None,
    layer: str | None = None,
    modality: Modality = "auto",
    gene_symbols: Columns = None,
    use_rep: str | None = None,
    obsm: str | Sequence[str] | None = None,
    max_cells: int = 20_000,
    max_values: int = 2**23,
    n_comps: int = 50,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> AnnData:
    """Freeze a reference: a small object that takes its place in every call, and whose space never changes.

    It holds the values of a sample of the cells, with some of every label. Each query is fitted to those
    afresh, on the features that it has, and is then shown in the frozen `obsm["X_mrec"]`. Only the sample is
    read, so the reference may be backed or a Dask array. Save the result with `write_h5ad`.

    Parameters
    ----------
    reference
        The labelled cells. They are left as they are.
    labels
        One or more columns of `obs` to keep. Each label keeps some cells, however rare it is. Columns of
        numbers, such as pseudotime, are kept too.
    batch_key
        The column of `obs` that names the batches, which are integrated in the frozen space.
    layer, modality, gene_symbols
        How the measurements are read: see `scmrec.pp.mrec_prepare`. Later calls need not repeat them.
    use_rep
        An entry of `obsm` to freeze as it is, such as `"X_scVI"`. By default, the `X_mrec` that
        `scmrec.pp.mrec_integrate` left, or else a new space.
    obsm
        Entries of `obsm` to keep, beside any UMAP and `"spatial"`.
    max_cells, max_values
        The most cells, and the most nonzero values in `X`, which take 8 bytes each.
    n_comps
        The largest number of components of a new space.
    rng
        A seed or a generator.
    n_jobs
        The number of threads; all cores by default. It never changes the result.

    Returns
    -------
    A new object, with the kept cells under their own names, and

    `.X`, `.var`
        Their values as they were read. Of deep data, the features that tell labels apart least are left out.
    `.obs`
        The columns named, and `"mrec_weight"`: the number of cells that each stands for.
    `.obsm["X_mrec"]`
        The frozen space, beside the other kept entries.
    `.uns`
        The columns' colours, and `"mrec_reference"`, which marks the object as frozen.
    """
    store.check_cells(reference, "The reference")
    for option, value in {"max_cells": max_cells, "max_values": max_values, "n_comps": n_comps}.items():
        require_range(option, value, 1, integer=True)
    obs, codes = _read_labels(reference, names_in(labels), min(max_cells, max_values // _LEAST_VALUES))
    batches = None if batch_key is None else read_batches(reference, "reference", batch_key)
    if batch_key is not None:
        obs.setdefault(batch_key, as_labels(pd.Series(batches), "reference"))
    entries = _entries(reference, names_in(obsm))
    side = read_side(reference, "reference", modality, layer, gene_symbols)
    own, generator = use_rep or store.own_space(reference, batch_key), as_generator(rng)
    given = None if own is None else read_coordinates(reference, "reference", own)

    with workers(n_jobs):
        draw = draw_cells(side, codes, max_cells, max_values, n_comps, generator)
        drawn, usable = draw.assay.sampled, ~np.isnan(draw.coordinates[:, 0])
        if given is not None:
            draw, usable = replace(draw, coordinates=_dense(given[0][drawn])), usable & given[1][drawn]
            _require_finite(draw.coordinates, usable, own)
        elif batches is not None:
            draw = _integrated(draw, usable, batches.codes[drawn], codes[0][drawn], generator)
        kept, values, var = fit_budget(draw, usable, codes, max_cells, max_values, generator)
    rows, stands_for = drawn[kept], store.read_weights(reference)

    options: dict[str, Any] = {"labels": names_in(labels), "batch_key": batch_key, "layer": layer}
    options |= {"modality": side.modality, "gene_symbols": side.gene_symbols or None}
    options |= {"use_rep": own, "n_comps": n_comps}
    frozen = store.new_frozen(
        values.toarray() if 2 * values.nnz > np.prod(values.shape) else csr_matrix(values),
        pd.DataFrame({name: column[rows] for name, column in obs.items()}, reference.obs_names[rows]),
        var.copy(),
        np.ascontiguousarray(draw.coordinates[kept], np.float32),
        _weights(codes[0], rows, stands_for),
        params=store.as_params(options | {"max_cells": max_cells, "max_values": max_values, "rng": rng}),
        n_cells=round(stands_for.sum()),
    )
    for name in entries:
        frozen.obsm[name] = _rows_of(reference.obsm[name], rows)
    for name in (f"{column}_colors" for column in obs):
        if name in reference.uns:
            frozen.uns[name] = deepcopy(reference.uns[name])
    return frozen


def _read_labels(reference: AnnData, names: list[str], room: int) -> tuple[dict[str, Any], list[Ints]]:
    """The columns to keep, and the codes of those that hold labels."""
    obs, codes = {}, []
    for name in names:
        column = read_column(reference, "reference", name)
        if is_amount(column) and (column.nunique() > _MOST_CLUSTERS or (column.dropna() % 1 != 0).any()):
            obs[name] = column.array
            continue
        labels = as_labels(column, "reference")
        obs[name] = column.array if is_amount(column) else labels
        codes.append(labels.codes.astype(np.int32))
    if not codes:
        raise ValueError("labels= names no column of labels. Name that of the cell types, as in 'cell_type'.")
    if (n_labels := sum(len(np.unique(own[own >= 0])) for own in codes)) > room:
        raise ValueError(
            f"The columns {names} have {n_labels:,} labels, and there is room for {room:,} cells. "
            "Name coarser columns with labels=, or raise max_cells= and max_values=."
        )
    return obs, codes


def _entries(reference: AnnData, names: list[str]) -> list[str]:
    for name in names:
        require_key(name, reference.obsm, "reference.obsm")
    usual = [name for name in reference.obsm if "umap" in name.casefold() or name == "spatial"]
    return [name for name in dict.fromkeys([*usual, *names]) if name != store.joint_key("mrec")]


def _integrated(draw: Draw, usable: Bools, batches: Ints, labels: Ints, rng: np.random.Generator) -> Draw:
    if not np.ptp(batches[usable]):
        return draw
    options: dict[str, Any] = {"batches": batches, "labels": labels, "quality": draw.quality, "rng": rng}
    return replace(draw, coordinates=integrate("The reference", draw.coordinates, usable, **options))


def _require_finite(space: Floats, usable: Bools, name: str | None) -> None:
    is_table = space.ndim == 2 and space.shape[1] and space.dtype.kind in "fiub"
    if not (is_table and usable.any() and np.isfinite(space[usable]).all()):
        raise ValueError(
            f"reference.obsm[{name!r}] is no table of finite numbers. Name other coordinates with use_rep=."
        )


def _weights(codes: Ints, rows: Ints, stands_for: Floats) -> Floats:
    own = codes[rows] + 1
    return np.asarray(np.bincount(codes + 1, stands_for)[own] / np.bincount(own)[own], np.float32)


def _rows_of(entry: Any, rows: Ints) -> Any:
    entry = entry.to_memory() if hasattr(entry, "to_memory") else entry
    part = entry.iloc[rows] if isinstance(entry, pd.DataFrame) else entry[rows]
    return part.compute() if hasattr(part, "compute") else part.copy()


def _dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if issparse(values) else values)
