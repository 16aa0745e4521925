"""The diffusion operator of a graph, and the filters made from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scmrec._types import Floats, Ints
from scmrec.graph._kernel import neighbor_matrix, normalize_rows


@dataclass(frozen=True)
class Walk:
    """A random walk. Its filters take signals with one row a vertex, and never form a power of it."""

    #: The operator P, which takes a signal one step.
    step: sparse.csr_array

    @classmethod
    def on(cls, kernel: sparse.csr_array) -> "Walk":
        """The walk that leaves each vertex in proportion to its affinities."""
        return cls(normalize_rows(kernel))

    @classmethod
    def lazy(cls, adjacency: sparse.csr_array) -> "Walk":
        """`(I + A D^-1) / 2`, which moves half of each vertex's mass. A lone vertex keeps all of it."""
        moves = normalize_rows(sparse.csr_array(adjacency.T)).T * 0.5
        return cls(sparse.csr_array(moves + sparse.diags_array(1 - moves.sum(axis=0))))

    def among(self, vertices: Ints, n_vertices: int) -> "Walk":
        """The same walk on these `vertices` of a larger graph, whose other vertices it leaves alone."""
        placed = neighbor_matrix(vertices[:, None], np.ones(len(vertices), self.step.dtype), n_vertices)
        return Walk(
            sparse.csr_array(placed.T @ self.step @ placed + sparse.diags_array(1 - placed.sum(axis=0)))
        )

    def lowpass(self, signals: Floats, t: int) -> Floats:
        """`P^t f`."""
        for _ in range(t):
            signals = self.step @ signals
        return signals

    def highpass(self, signals: Floats, t: int) -> Floats:
        """`(I - P^t) f`."""
        return np.subtract(signals, self.lowpass(signals, t))

    def wavelets(self, signals: Floats, n_scales: int) -> Iterator[Floats]:
        """The band-pass filters `P^t (I - P^t) f`, for t = 1, 2, 4 and so on."""
        signals = self.lowpass(signals, 1)
        for scale in range(n_scales):
            band = self.highpass(signals, 2**scale)
            signals = signals - band
            yield band
