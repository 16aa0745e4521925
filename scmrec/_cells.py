"""One AnnData object as the diffusion methods read it, and write to it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scmrec._blocks import map_rows
from scmrec._checks import require_key, require_memory, require_range
from scmrec._linalg import principal_axes
from scmrec._store import quietly, read_layer
from scmrec._types import Bools, Floats, Ints
from scmrec.features import Input, Source, open_source, prepare_alone

# Raw counts get at most this many components, as in `mrec_prepare`: later ones are sampling noise.
_COUNT_COMPONENTS = 50
# Up to this many columns of whole numbers are positions, not counts.
_SPACE = 3
# Above this share of nonzeros, BLAS on a dense copy beats a sparse product.
_DENSE = 0.15
# Products with the covariance in the PCA. More would only refine the last axes, which hold noise.
_PRODUCTS = 4


@dataclass(frozen=True)
class Cells:
    """The coordinates on which a graph is built."""

    #: One row for each usable cell.
    points: Floats
    #: Which of the object's cells those are. An empty cell, or a row of NaN in `use_rep`, is not usable.
    usable: Bools
    #: What the columns of `points` are.
    names: list[str]
    #: The matrix that they were made from, and whether it holds raw counts.
    source: Source
    is_counts: bool

    def for_all(self, values: Floats) -> Floats:
        """The usable cells' `values` in their rows of the object, and NaN in the others."""
        full = np.full((len(self.usable), *values.shape[1:]), np.nan, np.float32)
        full[self.usable] = values
        return full


def read_matrix(
    adata: AnnData, layer: str | None, columns: Ints | None = None, side: str = "adata"
) -> Source:
    """`X` or a layer, cut to `columns`."""
    if adata.n_vars == 0:
        raise ValueError(f"{side} has no features. Name coordinates with use_rep=.")
    return open_source(*read_layer(adata, side, layer), columns)


def read_rows(source: Source, rows: Ints | None = None) -> Any:
    """These rows or all, as finite floats. They are sparse, unless the user's own array can serve."""
    source, matrix = source.precise(), source.matrix
    rows = np.arange(source.shape[0]) if rows is None else rows
    if isinstance(matrix, np.ndarray) and source.decode.columns is None:
        values: Floats = np.asarray(matrix if len(rows) == len(matrix) else matrix[rows], source.decode.dtype)
        if np.isfinite(values).all():
            return values
    return source.take(rows)


def feature_columns(adata: AnnData, var_names: Any) -> Ints:
    """The column of each name, once each; of a name that repeats, its first."""
    wanted = pd.Index(var_names if pd.api.types.is_list_like(var_names) else [var_names]).unique()
    if wanted.empty:
        raise ValueError("var_names is empty. Name some features, or leave it out for all of them.")
    first = np.flatnonzero(~adata.var_names.duplicated())
    found = adata.var_names[first].get_indexer(wanted)
    require_key(wanted[found.argmin()], adata.var_names, "adata.var_names")
    return np.asarray(first[found])


def read_cells(
    adata: AnnData,
    use_rep: str | None,
    layer: str | None,
    n_pcs: int,
    rng: np.random.Generator,
    side: str = "adata",
) -> Cells:
    """An `obsm` entry as it is, raw counts by their modality's recipe, or other values after a PCA."""
    require_range("n_pcs", n_pcs, 1, integer=True)
    usable = np.ones(adata.n_obs, bool)
    if use_rep not in (None, "X"):
        source, usable = _read_entry(adata, str(use_rep), side)
        names = [f"{use_rep}{column + 1}" for column in range(source.shape[1])]
        if not sparse.issparse(source.matrix) or source.shape[1] <= n_pcs:
            return Cells(_dense(source), usable, names, source, False)
    else:
        source, names = read_matrix(adata, layer, side=side), list(adata.var_names)
    is_counts = use_rep is None and _holds_counts(source)
    if is_counts:
        given = Input(side, source.decode.where, source.matrix, var_frame(adata))
        points = prepare_alone(given, min(n_pcs, _COUNT_COMPONENTS), rng)
        usable = ~np.isnan(points[:, 0])
        points = points[usable]
    elif source.shape[1] <= n_pcs:
        return Cells(_dense(source), usable, names, source, False)
    else:
        points = _components(source, n_pcs, rng)
    return Cells(points, usable, [f"component{i + 1}" for i in range(points.shape[1])], source, is_counts)


def require_dense(n_rows: int, n_columns: int, cure: str) -> None:
    """Refuse a float32 result that cannot fit."""
    require_memory(
        4 * n_rows * n_columns, f"A dense result of {n_rows:,} cells by {n_columns:,} features", cure
    )


def check_writable(adata: AnnData, key: str, side: str = "adata", *, copy: bool) -> None:
    """Refuse, before any work, an object that cannot take a result under `key`."""
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"key_added={key!r} could not be saved. Give a name without a slash.")
    if adata.is_view and adata.isbacked and not copy:
        raise ValueError(f"{side} is a view of a backed object. Load it with .to_memory(), or use copy=True.")


def put(adata: AnnData, slot: Literal["obsm", "layers"], key: str, value: Any, *, copy: bool) -> AnnData:
    """Store a result in the object or a copy of it. A view becomes an object of its own."""
    with quietly():
        if copy:
            adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
        getattr(adata, slot)[key] = value
    return adata


def var_frame(adata: AnnData) -> pd.DataFrame:
    """`var` as a DataFrame, also for an object that was read lazily."""
    return adata.var.to_memory() if hasattr(adata.var, "to_memory") else adata.var


def _read_entry(adata: AnnData, key: str, side: str) -> tuple[Source, Bools]:
    require_key(key, ["X", *adata.obsm], f"{side}.obsm")
    stored, usable, where = adata.obsm[key], np.ones(adata.n_obs, bool), f"{side}.obsm[{key!r}]"
    if not sparse.issparse(stored):
        stored = np.asarray(stored).reshape(adata.n_obs, -1)
        if stored.dtype.kind == "f":
            usable = ~np.isnan(stored).all(axis=1)
        stored = stored if usable.all() else stored[usable]
    if 0 in stored.shape:
        raise ValueError(f"{where} holds no coordinates. Name another entry with use_rep=.")
    return open_source(stored, where), usable


def _holds_counts(source: Source) -> bool:
    """Whole numbers, none of them negative, in rows from all over the matrix."""
    rows = np.arange(0, source.shape[0], source.shape[0] // 64 + 1)
    values = source.take(rows).data
    return source.shape[1] > _SPACE and len(values) > 0 and bool(np.all(values == np.abs(np.rint(values))))


def _dense(source: Source) -> Floats:
    values = read_rows(source)
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def _components(source: Source, n_pcs: int, rng: np.random.Generator) -> Floats:
    rows = source.sample(rng)
    sample = read_rows(source, rows)
    axes, mean = principal_axes([sample], n_pcs, rng, n_products=_PRODUCTS)

    def project(block: Any) -> Floats:
        if sparse.issparse(block) and block.nnz < _DENSE * block.shape[0] * block.shape[1]:
            return np.asarray(block @ axes - mean @ axes, np.float32)
        return np.asarray((block.toarray() if sparse.issparse(block) else block) - mean, np.float32) @ axes

    if len(rows) < source.shape[0]:
        return source.precise().map(project)
    return map_rows(lambda block: project(sample[block]), *source.shape)
