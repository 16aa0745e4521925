"""What every geometry offers."""

from typing import Protocol

from scmrec._types import Floats, Ints


class Geometry(Protocol):
    """Cells with distances between them, which are only ever read in blocks."""

    def __len__(self) -> int: ...

    def distances(self, sources: Ints, targets: Ints | slice) -> Floats:
        """Distances from a few cells to any number of others: float32, `(sources, targets)`."""
        ...
