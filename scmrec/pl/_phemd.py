"""The map of samples that `tl.phemd` makes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec._checks import require_key
from scmrec._types import Floats
from scmrec.pl._canvas import PLAIN, add_legend, finish, legend_width, new_axes
from scmrec.pl._colors import MISSING, label_colors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With more samples than this, their names would hide the points.
_MOST_NAMED = 30


def phemd(
    samples: AnnData,
    *,
    color: str | None = None,
    annotate: bool | None = None,
    ax: "Axes | None" = None,
    show: bool | None = None,
) -> "Axes | None":
    """Plot the samples on the first two coordinates of their diffusion map.

    Parameters
    ----------
    samples
        What `scmrec.tl.phemd` returned.
    color
        A column of `samples.obs`, or a state, to colour by its share of each sample.
    annotate
        Write each sample's name. By default, if there are at most 30.
    ax
        The axes to draw in; by default, those of a new figure.
    show
        Show the figure, and return nothing. By default, as `scanpy.settings.autoshow` says.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    if "X_phemd" not in getattr(samples, "obsm", ()):
        raise KeyError('There is no obsm["X_phemd"]. Plot the object that scmrec.tl.phemd returns.')
    if color is not None:
        require_key(color, [*samples.obs.columns, *samples.var_names], "samples.obs or samples.var_names")
    places = np.pad(np.asarray(samples.obsm["X_phemd"]), ((0, 0), (0, 1)))[:, :2]
    if color is None:
        ax = ax or new_axes(4.5, 4)[0]
        ax.scatter(*places.T)
    else:
        values = samples.obs[color] if color in samples.obs else samples.to_df()[color]
        is_amount = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
        ax = (_by_amount if is_amount else _by_label)(ax, places, values, color)
    if len(places) <= _MOST_NAMED if annotate is None else annotate:
        for name, place in zip(samples.obs_names, places, strict=True):
            ax.annotate(name, place, xytext=(4, 4), textcoords="offset points", fontsize="x-small", **PLAIN)
    ax.set(xlabel="PhEMD 1", ylabel="PhEMD 2", xticks=[], yticks=[])
    ax.margins(0.15)
    return finish(ax, show)


def _by_amount(ax: "Axes | None", places: Floats, values: Any, title: str) -> "Axes":
    from matplotlib import colormaps

    ax = ax or new_axes(5.5, 4)[0]
    shades = colormaps["viridis"].with_extremes(bad=MISSING)
    amounts = values.to_numpy(float, na_value=np.nan)
    points = ax.scatter(places[:, 0], places[:, 1], c=amounts, cmap=shades, plotnonfinite=True)
    ax.figure.colorbar(points, ax=ax).set_label(title, **PLAIN)
    return ax


def _by_label(ax: "Axes | None", places: Floats, values: Any, title: str) -> "Axes":
    codes, labels = pd.factorize(values, sort=True)
    names = [str(label) for label in labels]
    ax = ax or new_axes(4.5 + legend_width(names), 4)[0]
    colors = label_colors(names, None)
    ax.scatter(*places[codes < 0].T, color=colors[-1])
    handles = [ax.scatter(*places[codes == code].T, color=colors[code]) for code in range(len(names))]
    add_legend(ax, handles, names, title)
    return ax
