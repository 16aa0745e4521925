"""A simulated branching tree of cells, with its true geodesics."""

from typing import TYPE_CHECKING

import numpy as np

from scmrec._checks import as_generator, require_range
from scmrec._types import Seed

if TYPE_CHECKING:
    from anndata import AnnData

# A branch is a random walk of this many straight pieces, whatever the number of cells on it.
_PIECES = 20


def branching_tree(
    n_cells: int = 3000, *, n_branches: int = 10, n_features: int = 100, noise: float = 1.0, rng: Seed = 0
) -> "AnnData":
    """Simulate cells that develop along a tree of crooked branches, with Gaussian noise.

    Parameters
    ----------
    n_cells
        Cells, spread evenly at random over the branches.
    n_branches
        Each branch but the first starts somewhere on an earlier one.
    n_features
        Dimensions of the space that the tree lies in.
    noise
        Standard deviation in each feature. A whole branch moves a feature by about 4.5.
    rng
        A seed or a generator.

    Returns
    -------
    AnnData
        The noisy cells in `X`, their places on the tree in `layers["noise_free"]`, and their
        `obs["branch"]`. `obsm["travelled"]` holds the share of each branch that lies between the root
        and the cell, so the city-block distance between two of its rows is their geodesic distance.
    """
    import pandas as pd
    from anndata import AnnData

    for option, value in (("n_cells", n_cells), ("n_branches", n_branches), ("n_features", n_features)):
        require_range(option, value, 1, integer=True)
    require_range("noise", noise, 0)
    generator = as_generator(rng)
    pieces = generator.normal(size=(n_branches, _PIECES, n_features))
    pieces *= np.sqrt(n_features) / np.linalg.norm(pieces, axis=2, keepdims=True)
    starts = np.zeros((n_branches, n_branches))
    for branch in range(1, n_branches):
        parent = generator.integers(branch)
        starts[branch] = starts[parent]
        starts[branch, parent] = generator.uniform(0.1, 0.9)
    branches = generator.integers(n_branches, size=n_cells)
    travelled = starts[branches]
    travelled[np.arange(n_cells), branches] = generator.random(n_cells)
    places = np.zeros((n_cells, n_features), np.float32)
    for shares, steps in zip(travelled.T, pieces, strict=True):
        places += np.clip(_PIECES * shares[:, None] - np.arange(_PIECES), 0, 1) @ steps
    obs = pd.DataFrame({"branch": pd.Categorical(branches.astype(str))}, index=np.arange(n_cells).astype(str))
    noisy = places + np.float32(noise) * generator.standard_normal(places.shape, np.float32)
    return AnnData(noisy, obs=obs, layers={"noise_free": places}, obsm={"travelled": travelled})
