"""Linear algebra that more than one model needs: moments, one affine map, PCA and regression."""

from scmrec._linalg._affine import Affine, standardised, standardiser
from scmrec._linalg._moments import (
    barycentric_projection,
    distance_table,
    pairwise_distances,
    scatter,
    squared_distances,
    squared_norms,
    total_variance,
    with_norms,
)
from scmrec._linalg._noise import triangular_whitening, whitening, wiener_gains
from scmrec._linalg._pca import principal_axes, principal_variances
from scmrec._linalg._regression import gaussian_process, ridge_regression
from scmrec._linalg._sparse import for_products, product

__all__ = [
    "Affine",
    "barycentric_projection",
    "distance_table",
    "for_products",
    "gaussian_process",
    "pairwise_distances",
    "principal_axes",
    "principal_variances",
    "product",
    "ridge_regression",
    "scatter",
    "squared_distances",
    "squared_norms",
    "standardised",
    "standardiser",
    "total_variance",
    "triangular_whitening",
    "whitening",
    "wiener_gains",
    "with_norms",
]
