"""The fitted map from blocks of raw rows to coordinates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scmrec._linalg import for_products, product
from scmrec._types import Floats, Ints
from scmrec.features.embed._normalise import Normaliser
from scmrec.features.io._sparse import Block, clip_columns


@dataclass(frozen=True)
class Embedding:
    """A fitted map from raw blocks to coordinates: `min(normalised, ceiling) @ axes - offset`."""

    normalise: Normaliser
    columns: Ints | None = None
    #: None keeps the normalised values as the coordinates.
    axes: Floats | None = None
    offset: Floats | None = None
    ceiling: Floats | None = None
    #: How the coordinates move with the logarithm of a cell's factor; this is taken out.
    drift: Floats | None = None
    #: Whether a row of zeros is a place, not an empty cell.
    has_origin: bool = False

    def __call__(self, block: Block) -> Floats:
        counts, factors = self.normalise.linear(block)
        values = self.normalise.logged(counts, factors, self.columns)
        if self.ceiling is not None:
            clip_columns(values, self.ceiling, np.ones_like(self.ceiling))
        coordinates: Floats = (
            values.toarray() if self.axes is None else product(for_products(values), self.axes)
        )
        if self.offset is not None:
            coordinates -= self.offset
        if self.drift is not None:
            coordinates -= np.outer(np.log(np.where(factors > 0, factors, 1)), self.drift)
        if not self.has_origin:
            coordinates[factors == 0] = np.nan
        return coordinates


@dataclass(frozen=True)
class SideBySide:
    """Several maps of a block, for one pass over a matrix."""

    maps: tuple[Callable[[Block], Floats], ...]

    def __call__(self, block: Block) -> Floats:
        return np.hstack([each(block) for each in self.maps])
