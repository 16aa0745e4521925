"""A picture of the joint space, where the reference brings none."""

from collections.abc import Callable

import numpy as np

from scmrec._types import Floats
from scmrec.graph import interpolate, spread_centres

# A joint space of up to this many dimensions is a shape, which a projection keeps and t-SNE would tear.
_SPACE = 3
# t-SNE lays out at most this many centroids, so that its time does not grow with the cells.
_LANDMARKS, _FEWEST_LANDMARKS = 1000, 50
_ITERATIONS, _PERPLEXITY = 500, 30
_NEAREST = 5


def flattening(points: Floats, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """A map from the points' space to the plane. Two linear axes cannot keep a dozen cell types apart."""
    if points.shape[1] <= 2:
        return lambda rows: rows
    landmarks = np.unique(spread_centres(points, _LANDMARKS, rng), axis=0)
    if points.shape[1] <= _SPACE or len(landmarks) < _FEWEST_LANDMARKS:
        centre = landmarks.mean(axis=0)
        axes = np.linalg.svd(landmarks - centre, full_matrices=False)[2][:2].T
        return lambda rows: (rows - centre) @ axes
    from sklearn.manifold import TSNE

    perplexity = min(_PERPLEXITY, len(landmarks) / 10)
    tsne = TSNE(perplexity=perplexity, max_iter=_ITERATIONS, random_state=int(rng.integers(2**31)))
    plane = tsne.fit_transform(landmarks)
    return lambda rows: interpolate(landmarks, plane, rows, _NEAREST, rng)
