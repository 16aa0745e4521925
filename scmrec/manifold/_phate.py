"""PHATE (Moon et al. 2019): metric scaling of the distances between diffusion potentials."""

import numpy as np

from scmrec._types import Floats
from scmrec.graph import compress, decay_kernel, metric_scaling


def phate(
    points: Floats,
    *,
    n_comps: int = 2,
    knn: int = 5,
    decay: float = 40.0,
    t: int | None = None,
    gamma: float = 1.0,
    n_landmarks: int = 1000,
    rng: np.random.Generator,
) -> Floats:
    """Lay the points out in `n_comps` dimensions. Without `t`, the spectral entropy's knee sets it."""
    landmarks = compress(points, decay_kernel(points, knn=knn, decay=decay, rng=rng), n_landmarks, rng)
    potential = landmarks.walk.potential(t or landmarks.walk.knee_time(), gamma)
    return landmarks.spread(metric_scaling(potential, n_comps))
