import numpy as np
import pytest

from scmrec import datasets, tl


@pytest.fixture(scope="session")
def error():
    """The cells' median distance from their true places, as a share of the tissue's breadth."""
    return lambda query: (
        np.median(np.linalg.norm(query.obsm["mrec_registered"] - query.obsm["true_spatial"], axis=1)) / 4000
    )


@pytest.fixture(scope="session")
def _pair():
    return datasets.simulated_slices(1500, 1500, n_genes=120)


@pytest.fixture(scope="session")
def _registered(_pair):
    return tl.mrec_register(*_pair, labels="cell_type", copy=True)


@pytest.fixture
def pair(_pair):
    return tuple(side.copy() for side in _pair)


@pytest.fixture
def registered(_registered):
    return tuple(side.copy() for side in _registered)
