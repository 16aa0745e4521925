"""Names for the types that every layer uses."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T")

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None
#: One value for both sides, or a `(query, reference)` tuple.
PerSide: TypeAlias = _T | tuple[_T, _T]
