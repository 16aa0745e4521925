"""The recipe for ATAC: TF-IDF of the peaks that are open, and LSI without the effect of depth."""

from dataclasses import replace

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._linalg import principal_axes, product, wiener_gains
from scmrec._types import Floats, Ints
from scmrec.features.embed._embedding import Embedding
from scmrec.features.embed._normalise import Normaliser, detections, idf_weights
from scmrec.features.io._sparse import Block

# A peak open in one sampled cell relates no two cells. The cap bounds memory on genome-wide tiles.
_FEWEST_CELLS = 2
_MOST_PEAKS = 200_000
# A component that correlates this much with log depth is dropped.
_DEPTH_CORRELATION = 0.75
# The spectrum of shallow cells is flat, so it takes this many products with the covariance. Deep
# cells, whose products cost more, need only the fewest: the budget is in values of the sample.
_FEWEST_PRODUCTS, _MOST_PRODUCTS = 4, 12
_PRODUCT_BUDGET = 100_000_000


def fit_atac(
    sides: list[tuple[Block, Normaliser, Ints]], ids: Ints, n_comps: int, rng: np.random.Generator
) -> list[Embedding]:
    """One LSI for one or two sides, each a raw sample, its normaliser, and its columns of the peaks `ids`."""
    n_open = np.sum([detections(sample)[columns] for sample, _, columns in sides], axis=0)
    n_peaks = np.clip(np.count_nonzero(n_open >= _FEWEST_CELLS), 1, _MOST_PEAKS)
    peaks = np.sort(np.argsort(-n_open, kind="stable")[:n_peaks])
    weighed = parallel_map(lambda side: _weigh(*side, idf_weights(n_open), peaks), sides)
    embeddings, values, log_factors = zip(*weighed, strict=True)
    n_products = int(np.clip(_PRODUCT_BUDGET // n_open.sum(), _FEWEST_PRODUCTS, _MOST_PRODUCTS))
    axes, centre = principal_axes(list(values), n_comps + 1, rng, ids[peaks], n_products)
    scores = list(parallel_map(lambda side: product(side, axes), values))
    slopes, correlations = _depth_trends(scores, log_factors)
    follows = np.abs(correlations) > _DEPTH_CORRELATION
    kept = np.flatnonzero(~follows | follows.all())[:n_comps]
    if len(sides) == 1:
        # The other side knows nothing of these cells' depth, so every trend with it is taken out.
        axes, drift = axes.take(kept, axis=1), slopes[kept]
        offset = centre @ axes - log_factors[0].mean() * drift
        return [replace(embeddings[0], axes=axes, offset=offset, drift=drift)]
    # Between two ATAC sides the trends stay: types differ in depth, and labels are worse without them.
    axes = (axes * _signal_scales(np.vstack(scores), n_comps)).take(kept, axis=1)
    return [replace(embedding, axes=axes, offset=centre @ axes) for embedding in embeddings]


def _signal_scales(scores: Floats, n_comps: int) -> Floats:
    """Factors that leave each component only its variance above the first unwanted one, taken for noise."""
    variances = scores.var(axis=0)
    noise = float(variances[n_comps:].min()) if len(variances) > n_comps else 0
    return np.asarray(np.sqrt(wiener_gains(variances, noise, 1e-3)), np.float32)


def _weigh(
    sample: Block, normalise: Normaliser, columns: Ints, shared_weights: Floats, peaks: Ints
) -> tuple[Embedding, Block, Floats]:
    """A side's map to TF-IDF values, its sample's values, and their log factors, without empty cells."""
    weights = np.zeros(sample.shape[1], np.float32)
    weights[columns] = shared_weights
    normalise = replace(normalise, weights=weights)
    opened, factors = normalise.linear(sample)
    values = normalise.logged(opened, factors, columns[peaks])
    filled = factors > 0
    return (
        Embedding(normalise, columns[peaks]),
        values if filled.all() else values[filled],
        np.log(factors[filled]),
    )


def _depth_trends(scores: list[Floats], log_factors: tuple[Floats, ...]) -> tuple[Floats, Floats]:
    """Each component's slope on, and correlation with, the log factor within the sides."""
    y, x = (np.concatenate([side - side.mean(axis=0) for side in sides]) for sides in (scores, log_factors))
    # The floor leaves cells of all but equal depth alone.
    spread = np.sqrt(x @ x + 1e-4 * len(x))
    return x @ y / spread**2, x @ y / (spread * np.linalg.norm(y, axis=0) + 1e-30)
