"""Geometric scattering (Gao et al. 2019): moments of a cascade of diffusion wavelets."""

from itertools import combinations

import numpy as np
from scipy import sparse

from scmrec._blocks import parallel_map, row_blocks
from scmrec._types import Floats
from scmrec.graph import Walk


def scattering_paths(n_scales: int) -> list[tuple[int, ...]]:
    """The scales that each output passes through, counted from 1: none, then one, then two rising ones."""
    return [path for order in range(3) for path in combinations(range(1, n_scales + 1), order)]


def scatter(adjacency: sparse.csr_array, signals: Floats, n_scales: int, n_moments: int) -> Floats:
    """Moments 1 to `n_moments` over the vertices, along each path: `(signals, paths, moments)`."""
    walk = Walk.lazy(adjacency)

    def moments(values: Floats) -> Floats:
        power, means = np.ones_like(values), []
        for _ in range(n_moments):
            power *= values
            means.append(power.mean(axis=0))
        return np.stack(means, axis=-1)

    def cascade(columns: slice) -> Floats:
        block = np.ascontiguousarray(signals[:, columns], np.float64)
        first = [np.abs(band) for band in walk.wavelets(block, n_scales)]
        second = (
            np.abs(band)
            for scale, modulus in enumerate(first[:-1])
            for later, band in enumerate(walk.wavelets(modulus, n_scales))
            if later > scale
        )
        return np.stack([moments(block), *map(moments, first), *map(moments, second)], axis=1)

    return np.concatenate(list(parallel_map(cascade, row_blocks(signals.shape[1], len(signals)))))
