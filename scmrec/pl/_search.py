"""The results of a parameter search: the paper's Figures 1, 2 and 4."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import require_key
from scmrec._read import names_in
from scmrec.pl._canvas import PLAIN, add_legend, finish, legend_width, new_axes
from scmrec.pl._colors import label_colors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = ("accuracy", "distortion", "seconds")


def mrec_search(
    table: pd.DataFrame | AnnData,
    *,
    x: str | None = None,
    y: str | Sequence[str] | None = None,
    key: str = "mrec",
    ax: "Axes | None" = None,
    show: bool | None = None,
) -> "Axes | list[Axes] | None":
    """Draw what a search measured against one of its options.

    Each setting of the other options is a line through the means of its repeats, with their standard
    deviation as bars. Runs without recursion are dashed, and a star marks the stored run.

    Parameters
    ----------
    table
        What `scmrec.tl.mrec_search` returned, or the query that it was stored in.
    x
        An option of the grid. `"n_clusters"`, the default, gives the paper's Figures 1 and 2, and
        `"epsilon"` its Figure 4.
    y
        One or more columns, a panel for each. By default `accuracy` (if the search had a `truth`),
        `distortion` and `seconds`; with `ax`, `distortion` alone.
    key, ax, show
        As in `scmrec.pl.mrec_matching`.

    Returns
    -------
    The axes, or a list of them for several panels, unless the figure was shown.
    """
    runs, varied = _read_runs(table, key)
    x = x or next((name for name in ("n_clusters", *varied) if name in varied), "repeat")
    measures = names_in(y) or ([name for name in _MEASURES if name in runs] if ax is None else ["distortion"])
    for name in (x, *measures):
        require_key(name, list(runs.columns), "the search's table")
    if ax is not None and len(measures) > 1:
        raise ValueError("One ax holds one panel. Name one column with y=, or leave ax out.")
    others = [name for name in varied if name != x]
    settings = pd.Series([", ".join(_label(n, run[n]) for n in others) for run in runs.to_dict("records")])
    lines = dict(iter(runs.groupby(settings.to_numpy(), sort=False)))
    names = list(lines) if others else []
    axes = new_axes(3.6 * len(measures) + legend_width(names), 3.6, len(measures)) if ax is None else [ax]
    for panel, measure in zip(axes, measures, strict=True):
        handles = _draw(panel, list(lines.values()), runs[x], measure)
    if others:
        add_legend(axes[-1], handles, names, None)
    return finish(axes[0] if len(axes) == 1 else axes, show)


def _read_runs(table: pd.DataFrame | AnnData, key: str) -> tuple[pd.DataFrame, list[str]]:
    """The runs that did not fail, and the options that differ between runs."""
    runs = store.read_result(table, key).get("search") if isinstance(table, AnnData) else table
    if not isinstance(runs, pd.DataFrame) or not {"repeat", "distortion", "best"} <= set(runs.columns):
        raise ValueError(
            "There is no search to draw. Run scmrec.tl.mrec_search, and give its table or query."
        )
    options = runs.columns[: runs.columns.get_loc("repeat")]
    varied = [name for name in options if runs[name].nunique() > 1]
    return runs[runs["distortion"].notna()].reset_index(drop=True), varied


def _label(name: str, value: Any) -> str:
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"


def _draw(ax: "Axes", lines: list[pd.DataFrame], x: pd.Series, measure: str) -> list[Any]:
    numeric = x.dtype.kind in "fiu"
    codes, values = x.factorize(sort=numeric)
    ticks = np.asarray(values, float) if numeric else np.arange(len(values))
    handles = []
    for runs, color in zip(lines, label_colors(lines, None), strict=False):
        spread = runs[measure].groupby(ticks[codes[runs.index]]).agg(["mean", "std"]).fillna(0)
        direct = "recursive" in runs and not runs["recursive"].any()
        style: dict[str, Any] = {
            "color": color,
            "linestyle": "--" if direct else "-",
            "marker": "o",
            "markersize": 3,
        }
        handles.append(ax.errorbar(spread.index, spread["mean"], spread["std"], capsize=2, **style)[0])
        best = runs[runs["best"]]
        ax.scatter(
            ticks[codes[best.index]],
            best[measure],
            marker="*",
            s=120,
            color=color,
            edgecolors="black",
            zorder=3,
        )
    if numeric and ticks[-1] >= 4 * ticks[0] > 0:
        ax.set_xscale("log")
        ax.set_xticks([], minor=True)
    ax.set_xticks(
        ticks, [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values], **PLAIN
    )
    ax.set(xlabel=x.name, ylabel=measure)
    return handles
