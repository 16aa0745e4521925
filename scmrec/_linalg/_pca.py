"""Principal component analysis, of samples that may be sparse or wide."""

from typing import Any

import numpy as np
from scipy import sparse

from scmrec._blocks import parallel_map, row_blocks
from scmrec._linalg._moments import scatter
from scmrec._linalg._sparse import for_products, product
from scmrec._rows import column_moments
from scmrec._types import Floats, Ints

# Extra directions, and products with the covariance: four times as many change no label
# accuracy by more than a tenth of a point on real pairs.
_SPARE = 14
_PRODUCTS = 5
# Axes with less than this share of the first one's variance are float32 rounding.
_NEGLIGIBLE = 1e-6
# Distinct rows of the random start; features that draw the same one lose nothing.
_STARTS = 1021


def principal_axes(
    samples: list[Any],
    n_comps: int,
    rng: np.random.Generator,
    ids: Ints | None = None,
    n_products: int = _PRODUCTS,
) -> tuple[Floats, Floats]:
    """The axes (features x at most `n_comps`) and the mean of the stacked samples.

    Exact for few features, else randomised. Unlike scikit-learn's, it centres sparse rows implicitly in
    its randomised solver too, and shares the products among threads.

    A feature's row of the random start depends only on its id, so the axes do not change with the order
    of cells or features, and change little when a few features come or go.
    """
    n_features = samples[0].shape[1]
    mean = np.sum(list(parallel_map(_precise_sums, samples)), axis=0) / sum(s.shape[0] for s in samples)
    covariance = _Covariance(samples, mean)
    width = n_comps + _SPARE
    if n_features <= n_products * width:
        axes = _eigen(covariance.whole().astype(np.float64), _NEGLIGIBLE)[1].astype(np.float32)
    else:
        starts = rng.standard_normal((_STARTS, width), np.float32)
        rows = (np.arange(n_features) if ids is None else ids) % _STARTS
        axes = _iterate(covariance, starts[rows], n_products)
    axes = axes[:, :n_comps] if axes.shape[1] else np.zeros((n_features, 1), np.float32)
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])
    return axes * signs, covariance.mean


def principal_variances(centred: Floats, masses: Floats | None = None) -> tuple[Floats, Floats]:
    """The exact PCA of a few dense columns: all variances, in falling order, and their axes."""
    variances, axes = np.linalg.eigh(scatter(centred, masses))
    return np.maximum(variances[::-1], 0), axes[:, ::-1]


class _Covariance:
    """The scatter matrix. Its products neither form it nor make sparse rows dense."""

    def __init__(self, samples: list[Any], mean: Floats) -> None:
        spans = [(sample, rows) for sample in samples for rows in _spans(sample)]
        self.mean = mean.astype(np.float32)
        self.parts = list(parallel_map(lambda span: _centred(for_products(span[0][span[1]]), mean), spans))

    def whole(self) -> Floats:
        """The matrix itself, for few features."""

        def share(part: Any) -> Any:
            rows = part.toarray() - self.mean if sparse.issparse(part) else part
            return rows.T @ rows

        return np.asarray(sum(parallel_map(share, self.parts)))

    def times(self, basis: Floats) -> Floats:
        shift = self.mean @ basis

        def share(part: Any) -> Any:
            scores = product(part, basis)
            if not sparse.issparse(part):
                return part.T @ scores
            scores -= shift
            return product(part.T, scores) - np.outer(self.mean, scores.sum(axis=0))

        return np.asarray(sum(parallel_map(share, self.parts)))


def _iterate(covariance: _Covariance, basis: Floats, n_products: int) -> Floats:
    """Subspace iteration, closed with a Nystrom step."""
    for _ in range(n_products - 1):
        basis = _left_vectors(covariance.times(basis), _NEGLIGIBLE**2)
    image = covariance.times(basis).astype(np.float64)
    variances, rotation = _eigen(basis.T @ image, _NEGLIGIBLE)
    return _left_vectors(image @ (rotation / np.sqrt(variances)), _NEGLIGIBLE)


def _centred(part: Any, mean: Floats) -> Any:
    if sparse.issparse(part):
        return type(part)((part.data.astype(np.float32, copy=False), part.indices, part.indptr), part.shape)
    return (part - mean.astype(part.dtype)).astype(np.float32, copy=False)


def _precise_sums(sample: Any) -> Floats:
    if sparse.issparse(sample):
        return np.asarray(column_moments(sparse.csr_array(sample))[1])
    return np.asarray(sample.sum(axis=0, dtype=np.float64))


def _spans(sample: Any) -> list[slice]:
    """Rows for each thread. Each part's product is as large as the basis, so parts must not be small."""
    n_parts = int(np.clip(sample.size // (200 * sample.shape[1]), 2, 8))
    return row_blocks(sample.shape[0], 1, -(-sample.shape[0] // n_parts))


def _eigen(symmetric: Floats, floor: float) -> tuple[Floats, Floats]:
    """Eigenvalues above `floor` times the largest, in falling order, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    kept = np.flatnonzero(values > floor * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def _left_vectors(tall: Floats, floor: float) -> Floats:
    precise = tall.astype(np.float64, copy=False)
    squares, vectors = _eigen(precise.T @ precise, floor)
    return np.asarray(precise @ (vectors / np.sqrt(squares)), np.float32)
