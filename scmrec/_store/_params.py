"""The options of a call, as `uns` keeps them."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def as_params(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, in a form that can be saved."""
    return {name: plain(value) for name, value in options.items() if value is not None}


def plain(value: Any) -> Any:
    """An option's value in a form that `uns` can save."""
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    if isinstance(value, str | int | float | np.generic):
        return value
    if isinstance(value, tuple | list) and len(value) <= 100:
        return [str(plain(item)) for item in value]
    return getattr(value, "__name__", "none" if value is None else type(value).__name__)
