import numpy as np

from scmrec._linalg import squared_distances
from scmrec.models.gromov._lift import lift


def centred(cost):
    return cost - cost.mean(axis=0) - cost.mean(axis=1, keepdims=True) + cost.mean()


def test_squared_distance_is_the_gromov_cost_but_for_terms_of_one_cell():
    rng = np.random.default_rng(0)
    u, v, plan = rng.random((20, 6)), rng.random((30, 7)), rng.random((6, 7)) ** 4
    cost = np.einsum("ab,ijab->ij", plan, (u[:, None, :, None] - v[None, :, None, :]) ** 2)
    np.testing.assert_allclose(centred(squared_distances(*lift(u, v, plan))), centred(cost), atol=1e-9)
