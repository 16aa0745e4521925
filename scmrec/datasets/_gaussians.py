"""The paper's Synth and Synth+."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec._checks import as_generator, require_range
from scmrec._types import Seed

# The paper gives no positions. These are 12 or more standard deviations apart, and no two sides of
# their triangle are alike, so that distances alone tell the three apart.
_CENTRES = np.array([[0.0, 0.0], [12.0, 0.0], [0.0, 20.0]])


def three_gaussians(n_cells: int = 6000, *, rng: Seed = 0) -> tuple[AnnData, AnnData]:
    """A mixture of three Gaussians in the plane, split in two with equal shares of each.

    Parameters
    ----------
    n_cells
        The points of both sides together: 6,000 for the paper's Synth, 60,000 for Synth+.
    rng
        A seed or a generator.

    Returns
    -------
    `(query, reference)`, with coordinates in `X` and the Gaussian in `obs["cell_type"]` of both.
    """
    require_range("n_cells", n_cells, 2, integer=True)
    generator = as_generator(rng)

    def side(name: str, size: int) -> AnnData:
        types = generator.permutation(size) % len(_CENTRES)
        labels = pd.Categorical.from_codes(types, ["A", "B", "C"])
        obs = pd.DataFrame({"cell_type": labels}, index=[f"{name}_{cell}" for cell in range(size)])
        points = generator.normal(_CENTRES[types]).astype(np.float32)
        return AnnData(points, obs=obs, var=pd.DataFrame(index=["x", "y"]))

    return side("query", n_cells // 2), side("reference", n_cells - n_cells // 2)
