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
from scmrec._linalg._pca import for_products, principal_axes, principal_variances

__all__ = [
    "Affine",
    "barycentric_projection",
    "for_products",
    "pairwise_distances",
    "principal_axes",
    "principal_variances",
    "scatter",
    "squared_distances",
    "squared_norms",
    "standardised",
    "standardiser",
    "total_variance",
]
