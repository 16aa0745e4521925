"""Two slices on top of each other, before and after their registration."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec._blocks import sample_rows, workers
from scmrec._checks import as_generator, per_side, require_range
from scmrec._types import Floats, PerSide, Seed
from scmrec.pl._canvas import PLAIN, finish, legend_width, new_axes
from scmrec.pl._colors import Palette
from scmrec.pl._layout import Sample
from scmrec.pl._legend import explain
from scmrec.pl._paint import paint

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The markers of a side share about this area, in square points.
_INK = 16_000
# A panel's longer edge, and the least of its shorter one, in inches.
_LONG, _SHORT = 4.8, 2.4


def mrec_registration(
    query: AnnData,
    reference: AnnData,
    *,
    color: str | None = None,
    spatial_key: PerSide[str] | None = None,
    dimensions: tuple[int, int] = (0, 1),
    max_cells: int = 20_000,
    size: float | None = None,
    palette: Palette = None,
    title: str | None = None,
    key: str = "mrec",
    ax: "Sequence[Axes] | None" = None,
    show: bool | None = None,
    rng: Seed = 0,
) -> "list[Axes] | None":
    """Draw the query over the reference, to scale: as they were given, and as registered.

    Parameters
    ----------
    query, reference
        The two slices, after `scmrec.tl.mrec_register`.
    color
        A column of `reference.obs` or `query.obs`, as in `scmrec.pl.mrec_matching`. `"mrec_agreement"` shows
        the overlap. By default each slice has one colour.
    spatial_key
        The entry of `obsm` with the given positions, or a tuple of two. By default, what was registered.
    dimensions
        The two axes to draw, of positions in three dimensions.
    max_cells
        A side with more cells is drawn from a random sample of this many.
    size
        The area of the query's markers, in square points. The reference's are larger and paler.
    palette
        A colour map's name, a list of colours, or a mapping from labels to colours.
    title
        The figure's title.
    key
        The `key_added` of the registration.
    ax
        Two axes to draw in.
    show
        Whether to show the figure. By default, as `scanpy.settings.autoshow` says.
    rng
        A seed or a generator, for the samples.

    Returns
    -------
    The two axes, unless the figure was shown.
    """
    require_range("max_cells", max_cells, 1, integer=True)
    if ax is not None and np.array(ax, object).size != 2:
        raise ValueError("This plot has two panels. Give ax= two axes, as from plt.subplots(1, 2).")
    before, after, fixed = _positions(query, reference, spatial_key, dimensions, key)
    generator = as_generator(rng)
    # Shuffled, so that the label that comes last in the data does not cover the others.
    rows, columns = (generator.permutation(sample_rows(len(z), max_cells, generator)) for z in (after, fixed))
    with workers(None):
        sample = Sample(rows, columns, store.read_coupling(query, reference, key)[rows], columns[:0])
        colors = paint(query, reference, sample, color, palette, key)
    if ax is None:
        extent = np.ptp(np.r_[after[rows], fixed[columns]], axis=0)
        width, height = np.maximum(_LONG * extent / (extent.max() or 1), _SHORT)
        names = [name for name, _ in colors.entries]
        ax = new_axes(2 * width + 1 + max(legend_width(names), 0.8), height + 0.7, 2)
    panels = list(np.array(ax, object).ravel())
    for panel, name, moving in zip(panels, ("before", "after"), (before, after), strict=True):
        _draw(panel, fixed[columns], colors.y, size, is_query=False)
        _draw(panel, moving[rows], colors.x, size, is_query=True)
        panel.set_title(name)
        panel.set_aspect("equal", adjustable="datalim")
        panel.locator_params(nbins=4)
        panel.tick_params(labelsize="small")
        panel.grid(visible=False)
    explain(panels[1], colors, {}, color)
    if title is not None:
        panels[0].figure.suptitle(title, **PLAIN)
    return finish(panels, show)


def _positions(
    query: AnnData, reference: AnnData, spatial_key: Any, dimensions: Any, key: str
) -> list[Floats]:
    """The query's given and registered positions and the reference's, on the two axes to draw."""
    record = store.read_registration(query, key)
    store.check_pair(query, reference)
    if spatial_key is None:
        spatial_key = record["params"]["spatial_key"]
        spatial_key = spatial_key if isinstance(spatial_key, str) else tuple(map(str, spatial_key))
    own, other = per_side("spatial_key", spatial_key)
    found = [store.read_positions(query, "query", name) for name in (own, store.label_key(key, "registered"))]
    found.append(store.read_positions(reference, "reference", other))
    n_axes = min(positions.shape[1] for positions in found)
    if np.shape(dimensions) != (2,) or len(set(dimensions) & set(range(n_axes))) != 2:
        raise ValueError(
            f"dimensions={dimensions!r} is not known. Give two different axes from 0 to {n_axes - 1}."
        )
    return [positions[:, list(dimensions)] for positions in found]


def _draw(ax: "Axes", points: Floats, colors: Floats, size: float | None, *, is_query: bool) -> None:
    area = float(np.clip(_INK / len(points), 0.5, 24)) if size is None else size
    area, alpha = (area, None) if is_query else (3 * area, 0.35)
    ax.scatter(points[:, 0], points[:, 1], c=colors, s=area, alpha=alpha, linewidths=0, rasterized=True)
