"""Where the cells that are drawn go in the plane."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array

from scmrec import _store as store
from scmrec._checks import per_side, require_key
from scmrec._types import Floats, Ints, PerSide
from scmrec.graph import nearest
from scmrec.manifold import phate
from scmrec.pl._plane import flattening
from scmrec.transfer import project


@dataclass(frozen=True)
class Sample:
    """The cells to draw, with the drawn query cells' rows of the coupling."""

    rows: Ints
    columns: Ints
    coupling: csr_array
    #: Further reference cells that need a position, though they are not drawn.
    partners: Ints


@dataclass(frozen=True)
class Layout:
    """Positions of the drawn query cells, and of all reference cells: NaN where none is needed."""

    x: Floats
    y: Floats
    #: Whether the two sides' positions are in the same units.
    shared: bool = True


def lay_out(
    query: AnnData,
    reference: AnnData,
    sample: Sample,
    basis: PerSide[str] | None,
    key: str,
    rng: np.random.Generator,
) -> Layout:
    """Positions by `basis`, as `mrec_matching` describes it."""
    if basis is None and entry_of(reference, "umap") is not None:
        y = _read(reference, "reference", "umap")
        return Layout(project(sample.coupling, y), y)
    if basis is None or (basis == "phate" and entry_of(reference, "phate") is None):
        return _from_joint(*store.read_joint(query, reference, key), sample, basis, rng)
    names = per_side("basis", basis)
    y = _read(reference, "reference", names[1])
    if isinstance(basis, str) and entry_of(query, basis) is None:
        return Layout(project(sample.coupling, y), y)
    return Layout(_read(query, "query", names[0])[sample.rows], y, shared=False)


def side_by_side(layout: Layout, sample: Sample) -> Layout:
    """The query to the left of the reference, each in a frame of its own if their units differ."""
    x, y = layout.x, layout.y
    boxes = (
        [_box(np.vstack([x, y[sample.columns]]))] * 2 if layout.shared else [_box(x), _box(y[sample.columns])]
    )
    (x, y) = ((side - low) / extent for side, (low, extent) in zip((x, y), boxes, strict=True))
    return Layout(x, y + np.array([1.2, 0]))


def _box(points: Floats) -> tuple[Floats, Floats]:
    known = points[np.isfinite(points).all(axis=1)]
    if not len(known):
        return np.zeros(2), np.ones(2)
    extent = np.ptp(known, axis=0)
    return known.min(axis=0) - 0.5 * (extent == 0), np.where(extent > 0, extent, 1)


def entry_of(adata: AnnData, basis: str) -> str | None:
    """The key of an embedding in `obsm`, which scanpy writes with or without `X_`."""
    return next((name for name in (f"X_{basis}", basis) if name in adata.obsm), None)


def _read(adata: AnnData, side: str, basis: str) -> Floats:
    name = entry_of(adata, basis) or basis
    require_key(name, list(adata.obsm), f"{side}.obsm")
    values = np.asarray(adata.obsm[name])
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise ValueError(f"{side}.obsm[{name!r}] is no dense table of coordinates. Choose another basis.")
    return _two_columns(values)


def _two_columns(values: Floats) -> Floats:
    return np.pad(values[:, :2].astype(np.float64), ((0, 0), (0, max(0, 2 - values.shape[1]))))


def _from_joint(x: Floats, y: Floats, sample: Sample, basis: object, rng: np.random.Generator) -> Layout:
    drawn = np.vstack([x[sample.rows], y[sample.columns]])
    positions = np.full((len(y), 2), np.nan)
    if basis == "phate":
        plane = _two_columns(phate(drawn, rng=rng))
        if len(sample.partners):
            positions[sample.partners] = plane[nearest(y[sample.partners], drawn)]
    else:
        place = flattening(drawn, rng)
        plane = _two_columns(place(drawn))
        if len(sample.partners):
            positions[sample.partners] = _two_columns(place(y[sample.partners]))
    positions[sample.columns] = plane[len(sample.rows) :]
    return Layout(plane[: len(sample.rows)], positions)
