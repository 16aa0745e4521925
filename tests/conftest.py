import os
from pathlib import Path

import anndata
import matplotlib
import pytest

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data. Tests that need it skip where SCMREC_DATA is not set."""
    if not os.environ.get("SCMREC_DATA"):
        pytest.skip("SCMREC_DATA is not set")
    return Path(os.environ["SCMREC_DATA"])


@pytest.fixture(scope="session")
def real_pair(data_folder):
    """Load `(query, reference, the query's true obs)`, with all that gives the answer away removed."""

    def load(name):
        query, reference = (
            anndata.read_h5ad(data_folder / name / f"{s}.h5ad") for s in ("query", "reference")
        )
        truth = query.obs.copy()
        query.obs = query.obs[[]]
        query.uns, reference.uns = {}, {}
        return query, reference, truth

    return load
