"""Harmonic alignment (Stanley et al. 2020): one side's diffusion harmonics, rotated onto the other's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from scmrec._types import Floats, Ints
from scmrec.graph import compress, decay_kernel, normalize_density

_KNN = 10
_LANDMARKS = 512
# A harmonic needs about this many cells to be more than noise.
_CELLS_A_HARMONIC = 4
# Harmonics are compared only within this many overlapping bands of frequency.
_BANDS = 4
# Share of the mean spread that is added to each feature's, so that near-constant ones are not blown up.
_SPREAD_FLOOR = 0.1
# Features are reweighted this many times, by this power of their agreement across the sides.
_ROUNDS = 6
_SHARPNESS = 4
# Besides two informed starts, this many trust a random half of the features.
_RANDOM_STARTS = 14
# Spreads that differ by more than this share suggest that a feature differs between the sides.
_SPREAD_TOLERANCE = 0.15


@dataclass(frozen=True)
class Spectrum:
    """A side's harmonics, and the Fourier coefficients of its features."""

    #: Cells x harmonics, from the smoothest on: uncorrelated, of mean 0 and variance 1.
    harmonics: Floats
    #: Harmonics x features, for features of about unit spread.
    coefficients: Floats
    spreads: Floats


def spectrum(
    points: Floats, rows: Ints, features: Any, n_harmonics: int, rng: np.random.Generator
) -> Spectrum:
    """Transform the `features`, dense or sparse, of the cells `rows` on the graph of all `points`."""
    kernel = normalize_density(decay_kernel(points, knn=_KNN, decay=2, knn_max=3 * _KNN, rng=rng))
    landmarks = compress(points, kernel, max(_LANDMARKS, _CELLS_A_HARMONIC * n_harmonics), rng)
    n_harmonics = min(n_harmonics, max(1, len(points) // _CELLS_A_HARMONIC))
    harmonics = landmarks.spread(landmarks.walk.harmonics(n_harmonics)[1])
    harmonics = np.linalg.qr(harmonics - harmonics.mean(axis=0))[0] * len(points) ** 0.5
    features = sparse.csr_array(features, dtype=np.float64)
    spreads = _spreads(features)
    spreads += _SPREAD_FLOOR * spreads.mean() or 1
    centred = harmonics[rows] - harmonics[rows].mean(axis=0, dtype=np.float64)
    return Spectrum(harmonics, (centred.T @ features) / len(rows) / spreads, spreads)


def align_harmonics(query: Spectrum, reference: Spectrum, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Both sides' coordinates in one space.

    The paper correlates the harmonics through all features alike. Here the features that the rotation
    brings to agree then count more, in turns, from several starts: the most agreement wins.
    """
    n = min(len(query.coefficients), len(reference.coefficients))
    ours, theirs = query.coefficients[:n], reference.coefficients[:n]
    alike = np.exp(-((np.log(query.spreads / reference.spreads) / _SPREAD_TOLERANCE) ** 2))
    starts = [np.ones_like(alike), alike, *rng.integers(2, size=(_RANDOM_STARTS, len(alike)))]
    fits = (_rotation(ours, theirs, _band_weights(n), start) for start in starts)
    left, right, _ = max(fits, key=lambda fit: float(np.sum(fit[2] ** _SHARPNESS)))
    return query.harmonics[:, :n] @ left, reference.harmonics[:, :n] @ right


def _spreads(features: sparse.csr_array) -> Floats:
    """Each column's standard deviation, accurate also where it is tiny against the mean."""
    (n_rows, n_columns), columns, means = features.shape, features.indices, features.mean(axis=0)
    stored = np.bincount(columns, (features.data - means[columns]) ** 2, n_columns)
    return np.asarray(
        np.sqrt((stored + (n_rows - np.bincount(columns, minlength=n_columns)) * means**2) / n_rows)
    )


def _rotation(ours: Floats, theirs: Floats, bands: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The two halves of the nearest rotation to the band-limited correlation, and the features' agreement.

    Each direction is scaled by the root of its correlation, which mutes those that the sides do not share.
    """
    for _ in range(_ROUNDS + 1):
        left, strengths, right = np.linalg.svd(bands * ((ours * weights) @ theirs.T))
        x, y = left.T @ ours, right @ theirs
        agreement = np.clip(2 * (x * y).sum(axis=0) / ((x * x + y * y).sum(axis=0) + 1e-12), 0, 1)
        weights = agreement**_SHARPNESS
    scales = np.sqrt(strengths / (strengths.sum() or 1))
    return (left * scales).astype(np.float32), (right.T * scales).astype(np.float32), agreement


def _band_weights(n: int) -> Floats:
    """How much each two harmonics share of the itersine windows.

    Frequency is taken by rank, since eigenvalues also depend on how many cells a side has.
    """
    offsets = np.clip(_BANDS * np.arange(n)[:, None] / n - np.arange(_BANDS + 1), -1, 1)
    windows = np.sin(np.pi / 2 * np.cos(np.pi / 2 * offsets) ** 2)
    return np.asarray(windows @ windows.T)
