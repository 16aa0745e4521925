"""Linear algebra that more than one model needs: moments, one affine map, PCA and regression."""

from scmrec._linalg._affine import Affine, standardised, standardiser
from scmrec._linalg._moments import (
    barycentric_projection,
    pairwise_distances,
    scatter,
    squared_distances,
    squared_norms,
    total_variance,
)

__all__ = [
    "Affine",
    "barycentric_projection",
    "pairwise_distances",
    "scatter",
    "squared_distances",
    "squared_norms",
    "standardised",
    "standardiser",
    "total_variance",
]
