"""Both data sets, with lines between matched cells."""

from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array

from scmrec import _store as store
from scmrec._blocks import sample_rows, workers
from scmrec._checks import as_generator, require_range
from scmrec._rows import row_peaks
from scmrec._types import Floats, Ints, PerSide, Seed
from scmrec.pl._canvas import PLAIN, finish, legend_width, new_axes
from scmrec.pl._colors import Palette
from scmrec.pl._layout import Sample, lay_out, side_by_side
from scmrec.pl._legend import explain
from scmrec.pl._paint import paint
from scmrec.transfer import project

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The markers of the larger side share about this area, in square points.
_INK = 20_000


def mrec_matching(
    query: AnnData,
    reference: AnnData,
    *,
    color: str | None = None,
    basis: PerSide[str] | None = None,
    n_lines: int = 150,
    positions: bool = False,
    overlay: bool = False,
    max_cells: int = 10_000,
    size: float | None = None,
    palette: Palette = None,
    title: str | None = None,
    key: str = "mrec",
    ax: "Axes | None" = None,
    show: bool | None = None,
    rng: Seed = 0,
) -> "Axes | None":
    """Draw the query and the reference, with lines from a sample of query cells to their best matches.

    Parameters
    ----------
    query, reference
        The two data sets, after `scmrec.tl.mrec_align`.
    color
        A column of `reference.obs`; the query shows what the coupling gives it, never its own column of
        that name. A column that only the query has, such as `"mrec_novelty"`, leaves the reference grey.
    basis
        By default the reference's UMAP, with the query placed on it by its matches, or else a t-SNE of the
        joint space. `"phate"` embeds the joint space, unless the reference has a PHATE of its own. Any other
        name, or a tuple of two, is each side's entry of `obsm`; a query without it is placed by its matches.
    n_lines
        The number of lines.
    positions
        Also mark each query cell's coupling-weighted position among the reference's cells with a star.
    overlay
        Draw both sides in one frame, as in the paper's Figure 5, and not side by side.
    max_cells
        A side with more cells is drawn from a random sample of this many.
    size
        The markers' area, in square points.
    palette
        A colour map's name, a list of colours, or a mapping from labels to colours. By default,
        `uns["<color>_colors"]` if there is one.
    title
        The axes' title.
    key
        The `key_added` of the alignment.
    ax
        The axes to draw in.
    show
        Whether to show the figure. By default, as `scanpy.settings.autoshow` says.
    rng
        A seed or a generator, for the samples.

    Returns
    -------
    The axes, unless the figure was shown.
    """
    require_range("n_lines", n_lines, 0, integer=True)
    require_range("max_cells", max_cells, 1, integer=True)
    # The layout draws apart, so that other lines or colours leave the cells where they were.
    generator, placing = as_generator(rng).spawn(2)
    with workers(None):
        sample, starts, ends = _choose(
            store.read_coupling(query, reference, key), max_cells, n_lines, positions, generator
        )
        colors = paint(query, reference, sample, color, palette, key)
        layout = lay_out(query, reference, sample, basis, key, placing)
        layout = layout if overlay else side_by_side(layout, sample)
        stars = project(sample.coupling, layout.y) if positions else None
    marks = {"o": "query", "x": "reference"} if overlay and color is not None else {}
    marks |= {"*": "weighted position"} if positions else {}
    if ax is None:
        names = [*(name for name, _ in colors.entries), *marks.values()]
        (ax,) = new_axes((5.5 if overlay else 9) + max(legend_width(names), 0.8), 4.8)
    if size is None:
        size = float(np.clip(_INK / max(len(sample.rows), len(sample.columns)), 2, 24))
    _draw_lines(ax, np.stack([layout.x[starts], layout.y[ends]], axis=1), colors.x[starts])
    _draw_cells(ax, layout.y[sample.columns], colors.y, size, "x" if overlay else "o", generator)
    _draw_cells(ax, layout.x, colors.x, size, "o", generator)
    if stars is not None:
        _draw_cells(ax, stars, colors.x, size, "*", generator)
    _frame(ax, None if overlay else (query.n_obs, reference.n_obs), title)
    explain(ax, colors, marks, color)
    return finish(ax, show)


def _choose(
    coupling: csr_array, max_cells: int, n_lines: int, positions: bool, rng: np.random.Generator
) -> tuple[Sample, Ints, Ints]:
    """The cells to draw, and the lines: from places in the query's sample to cells of the reference."""
    matched = np.flatnonzero(np.diff(coupling.indptr))
    if not len(matched):
        raise ValueError("No cell of this query has a match, so there is nothing to draw.")
    rows = matched[sample_rows(len(matched), max_cells, rng)]
    coupling = coupling[rows]
    starts = sample_rows(len(rows), n_lines, rng)
    ends = row_peaks(coupling[starts])[0]
    columns = np.union1d(sample_rows(coupling.shape[1], max_cells, rng), ends)
    partners = np.setdiff1d(coupling.indices, columns) if positions else columns[:0]
    return Sample(rows, columns, coupling, partners), starts, ends


def _draw_lines(ax: "Axes", segments: Any, colors: Floats) -> None:
    from matplotlib.collections import LineCollection

    ax.add_collection(LineCollection(segments, colors=colors, linewidths=0.6, alpha=0.45, zorder=1))


def _draw_cells(
    ax: "Axes", points: Floats, colors: Floats, area: float, marker: str, rng: np.random.Generator
) -> None:
    style: dict[str, Any] = {"s": area, "linewidths": 0.2 * area**0.5 if marker == "x" else 0}
    if marker == "*":
        style = {"s": 3 * area, "linewidths": 0.08 * area**0.5, "edgecolors": "black"}
    # Shuffled, so that the label that comes last in the data does not cover the others.
    order = rng.permutation(len(points))
    ax.scatter(
        points[order, 0], points[order, 1], c=colors[order], marker=marker, rasterized=True, zorder=2, **style
    )


def _frame(ax: "Axes", sizes: tuple[int, int] | None, title: str | None) -> None:
    ax.set(xticks=[], yticks=[])
    ax.grid(visible=False)
    if sizes is not None:
        ax.set_xticks([0.5, 1.7], [f"query (n = {sizes[0]:,})", f"reference (n = {sizes[1]:,})"])
        ax.axvline(1.1, color="lightgrey", linewidth=0.8, zorder=0)
        ax.tick_params(length=0)
        ax.set_frame_on(False)
    if title is not None:
        ax.set_title(title, **PLAIN)
