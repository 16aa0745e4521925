"""Two simulated sections of one tissue."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec._blocks import map_rows, workers
from scmrec._checks import as_generator, require_choice, require_range
from scmrec._types import Floats, Ints, Seed
from scmrec.datasets._counts import draw_counts
from scmrec.datasets._tissue import rna_assay

_PATTERNS = ("patches", "layers", "symmetric")
# The tissue's length and its other extents, in micrometres.
_LENGTH, _BREADTH = 6000.0, 4000.0
# Each region is where its own sum of this many waves, of about this length, is the largest.
_WAVES, _WAVELENGTH = 12, 3000.0
# The share of a region's cells that are of its own type.
_PURITY = 0.7


def simulated_slices(
    n_query: int = 3000,
    n_reference: int = 3000,
    *,
    n_genes: int = 300,
    n_types: int = 8,
    depth: float = 100,
    batch_effect: float = 0.3,
    overlap: float = 0.75,
    warp: float = 0.0,
    pattern: str = "patches",
    n_dims: int = 2,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData]:
    """Two sections of one made-up tissue, as an imaging panel sees them. The query is turned and shifted.

    Parameters
    ----------
    n_query, n_reference
        The numbers of cells.
    n_genes, n_types
        The numbers of genes, and of cell types. Each type has a region in which it is the commonest.
    depth
        The mean counts of a cell.
    batch_effect
        The standard deviation of each gene's log fold change between the sections.
    overlap
        The share of each section's length that the other one has too.
    warp
        The amplitude of a smooth distortion of the query, as a share of the tissue's length.
    pattern
        `"patches"`, curved `"layers"`, or patches that are `"symmetric"` about the long axis.
    n_dims
        2 for sections, 3 for blocks.
    rng
        A seed or a generator.

    Returns
    -------
    `(query, reference)`, with counts in `X`, micrometres in `obsm["spatial"]`, and `obs["cell_type"]` and
    `obs["region"]`. `query.obsm["true_spatial"]` holds the query's true positions in the reference's frame.
    """
    for name, count in {"n_query": n_query, "n_reference": n_reference, "n_genes": n_genes}.items():
        require_range(name, count, 1, integer=True)
    require_range("n_types", n_types, 1, integer=True)
    require_range("n_dims", n_dims, 2, 3, integer=True)
    require_range("depth", depth, 1)
    require_range("batch_effect", batch_effect, 0)
    require_range("overlap", overlap, 0, 1)
    require_range("warp", warp, 0, 0.15)
    require_choice("pattern", pattern, _PATTERNS)
    rng = as_generator(rng)
    assay = rna_assay(n_genes, n_types, rng)
    waves = rng.normal(0, 2 * np.pi / _WAVELENGTH / n_dims**0.5, (n_dims, n_types * _WAVES))
    phases = rng.uniform(0, 2 * np.pi, n_types * _WAVES)
    sides = []
    for name, n_cells, end in (("query", n_query, 1), ("reference", n_reference, -1)):
        positions = _section(n_cells, n_dims, overlap, end, rng)
        levels = assay.levels + (name == "query") * rng.normal(0, batch_effect, n_genes)
        with workers(None):
            regions = _regions(positions, waves, phases, pattern)
            types = np.where(rng.random(n_cells) < _PURITY, regions, rng.integers(n_types, size=n_cells))
            counts = draw_counts(assay.changes + levels, types, depth, rng)
        obs = pd.DataFrame(index=f"{name}_" + pd.RangeIndex(n_cells).astype(str))
        for column, word, codes in (("cell_type", "type", types), ("region", "region", regions)):
            obs[column] = pd.Categorical.from_codes(codes, [f"{word} {i + 1}" for i in range(n_types)])
        sides.append(AnnData(counts, obs=obs, var=assay.var[[]].copy(), obsm={"spatial": positions}))
    query, reference = sides
    query.obsm["true_spatial"] = query.obsm["spatial"]
    query.obsm["spatial"] = _mounted(query.obsm["spatial"], warp, rng)
    return query, reference


def _section(n_cells: int, n_dims: int, overlap: float, end: int, rng: np.random.Generator) -> Floats:
    """Cells spread evenly over an ellipse or ellipsoid, from one of its ends up to the cut."""
    n_drawn = 8 * n_cells + 100 if n_dims == 3 else 3 * n_cells + 100
    points = rng.uniform(-1, 1, (n_drawn, n_dims))
    kept = (np.linalg.norm(points, axis=1) < 1) & (end * points[:, 0] > -overlap / (2 - overlap))
    return np.asarray(points[kept][:n_cells] * np.array([_LENGTH, _BREADTH, _BREADTH])[:n_dims] / 2)


def _regions(positions: Floats, waves: Floats, phases: Floats, pattern: str) -> Ints:
    n_regions = len(phases) // _WAVES

    def block(rows: slice) -> Ints:
        points = positions[rows].copy()
        if pattern == "symmetric":
            points[:, 1] = np.abs(points[:, 1])
        ripples = np.cos((points @ waves + phases).astype(np.float32))
        heights = ripples.reshape(len(points), n_regions, _WAVES).sum(axis=2)
        if pattern != "layers":
            return np.asarray(heights.argmax(axis=1))
        depths = points[:, 1] / _BREADTH + 0.5 + 0.02 * heights[:, 0]
        return np.asarray(np.clip(depths * n_regions, 0, n_regions - 1).astype(np.intp))

    return map_rows(block, len(positions), len(phases))


def _mounted(positions: Floats, warp: float, rng: np.random.Generator) -> Floats:
    """The positions after a section was stretched, and laid on a slide at any angle."""
    n_dims = positions.shape[1]
    angles = 2 * np.pi * np.roll(positions, 1, axis=1) / _LENGTH + rng.uniform(0, 2 * np.pi, n_dims)
    turn = np.linalg.qr(rng.normal(size=(n_dims, n_dims)))[0] * rng.choice([-1, 1], n_dims)
    turn[0] *= np.sign(np.linalg.det(turn))
    return np.asarray((positions + warp * _LENGTH * np.sin(angles)) @ turn + rng.normal(0, _LENGTH, n_dims))
