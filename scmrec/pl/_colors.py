"""Colours for labels: the user's own where the object has them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from scmrec._types import Floats

Palette: TypeAlias = str | Sequence[Any] | Mapping[Any, Any] | None

MISSING = "#c8c8c8"
_GOLDEN = 0.618034
# Scanpy's table of names is not public, and has moved.
_SCANPY_NAMES = (
    ("scanpy.plotting.legacy._utils", "_ADDITIONAL_COLORS"),
    ("scanpy.plotting._utils", "additional_colors"),
)


def label_colors(categories: Sequence[Any], stored: Any, palette: Palette = None) -> Floats:
    """RGBA for each category, and last for a missing label, so that codes index it.

    `palette` comes first, then the colours `stored` in `uns`, then the defaults.
    """
    from matplotlib import colormaps
    from matplotlib.colors import is_color_like, to_rgba_array

    n = len(categories)
    colors = defaults = _distinct(n)
    if isinstance(stored, Mapping):
        colors = _by_name(stored, categories, colors)
    elif stored is not None and len(stored) >= n:
        colors = list(stored[:n])
    # A stored name that cannot be read, such as one of R's, is no reason to draw nothing.
    colors = [c if is_color_like(c) else d for c, d in zip(map(_known, colors), defaults, strict=True)]
    if isinstance(palette, str):
        shades = colormaps[palette]
        # A short colour map is a list of colours, and a long one a ramp.
        colors = list(shades(np.arange(n) if n <= shades.N <= 20 else np.linspace(0, 1, n)))
    elif isinstance(palette, Mapping):
        colors = _by_name(palette, categories, colors)
    elif palette is not None:
        colors = [palette[code % len(palette)] for code in range(n)]
    return np.asarray(to_rgba_array([*map(_known, colors), MISSING]))


def _known(color: Any) -> Any:
    """The colour in a form that matplotlib reads, if it is one of scanpy's own names, such as `gold2`."""
    from matplotlib.colors import is_color_like

    if isinstance(color, str) and not is_color_like(color):
        for module, table in _SCANPY_NAMES:
            with suppress(ImportError, AttributeError, KeyError):
                return getattr(import_module(module), table)[color]
    return color


def _by_name(named: Mapping[Any, Any], categories: Sequence[Any], others: list[Any]) -> list[Any]:
    return [named.get(name, color) for name, color in zip(categories, others, strict=True)]


def _distinct(n: int) -> list[Any]:
    from matplotlib import colormaps
    from matplotlib.colors import hsv_to_rgb

    # Dark shades first, and no grey, which stands for a missing label.
    listed = [*colormaps["tab20"]([*range(0, 14, 2), 16, 18, *range(1, 14, 2), 17, 19])]
    listed += [*colormaps["tab20b"]([*range(0, 20, 4), *range(2, 20, 4)]), (0, 0, 0), (1, 0.85, 0)]
    beyond = (hsv_to_rgb((i * _GOLDEN % 1, 0.95, 0.95 - 0.25 * (i % 3))) for i in range(n - len(listed)))
    return [tuple(color) for color in (*listed[:n], *beyond)]
