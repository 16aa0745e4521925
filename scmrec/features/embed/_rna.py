"""The recipe for RNA: highly variable genes, scaled by their expected noise, and their PCA."""

from dataclasses import replace

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._linalg import principal_axes
from scmrec._rows import column_moments
from scmrec._types import Floats, Ints
from scmrec.features.embed._embedding import Embedding
from scmrec.features.embed._normalise import TARGET, Normaliser, median_depth
from scmrec.features.io._sparse import Block, clip_columns, take_columns

_N_GENES = 3000
# Bins of mean expression for the trend of the variance.
_N_BINS = 30
# Shares of the mean variance added to a gene's expected one, so that the rarest genes are neither
# chosen first nor scaled up most.
_CHOICE_FLOOR = 0.1
_SCALE_FLOOR = 0.2
# The largest z-score, as in Seurat and scanpy.
_CLIP = 10


def fit_rna(
    sides: list[tuple[Block, Normaliser, Ints]], ids: Ints, n_comps: int, rng: np.random.Generator
) -> list[Embedding]:
    """One PCA for one or two sides, each a raw sample, its normaliser, and its columns of the genes `ids`."""
    samples, normalisers, columns = zip(*sides, strict=True)
    each = range(len(sides))
    linear = list(parallel_map(lambda i: normalisers[i].linear(samples[i]), each))
    target = TARGET
    if normalisers[0].depth == "total":
        # The shallower side's depth: beyond it, the logarithm would blow up the gap between its 0 and its 1.
        target = min(parallel_map(lambda i: median_depth(linear[i], normalisers[i].counted), each))

    def logged(i: int) -> tuple[Block, Floats]:
        counts, factors = linear[i]
        values = normalisers[i].logged(counts, factors * np.float32(target / TARGET))
        values = values if factors.all() else values[factors > 0]
        return values, _moments(values, columns[i])

    values, moments = zip(*parallel_map(logged, each), strict=True)
    genes, scale, ceiling = _highly_variable(np.stack(moments), np.array([side.shape[0] for side in values]))

    def scaled(i: int) -> Block:
        kept = take_columns(values[i], columns[i][genes])
        clip_columns(kept, ceiling, scale)
        return kept

    axes, centre = principal_axes(list(parallel_map(scaled, each)), n_comps, rng, ids[genes])
    return [
        Embedding(
            replace(normalise, target=target), own[genes], axes * scale[:, None], centre @ axes, ceiling
        )
        for normalise, own in zip(normalisers, columns, strict=True)
    ]


def _moments(values: Block, columns: Ints) -> Floats:
    """Rows: each gene's mean, its variance, and the variance that is usual at that mean."""
    n_cells = max(1, values.shape[0])
    mean, square = column_moments(values)[1:, columns] / n_cells
    variance = np.maximum(square - mean**2, 0)
    ranks = np.linspace(0, len(mean) - 1, _N_BINS * -(-len(mean) // _N_BINS)).astype(int)
    bins = np.argsort(mean)[ranks].reshape(_N_BINS, -1)
    expected = np.interp(mean, np.median(mean[bins], axis=1), np.median(variance[bins], axis=1))
    return np.stack([mean, variance, expected])


def _highly_variable(moments: Floats, n_cells: Ints) -> tuple[Ints, Floats, Floats]:
    """The genes that most exceed their expected variance within the sides, their scales and ceilings."""
    mean, variance, expected = np.average(moments, axis=0, weights=n_cells)
    overall = variance + np.average((moments[:, 0] - mean) ** 2, axis=0, weights=n_cells)
    excess = (variance - expected) / (expected + _CHOICE_FLOOR * expected.mean() + 1e-12)
    genes = np.sort(np.argsort(-excess, kind="stable")[:_N_GENES])
    noise = expected[genes] + _SCALE_FLOOR * overall[genes].mean()
    ceiling = mean[genes] + _CLIP * np.sqrt(overall[genes])
    return genes, (1 / np.sqrt(noise + 1e-6)).astype(np.float32), ceiling.astype(np.float32)
