"""A bounded part of a data set that can stand for it: some cells of every label, on enough features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scmrec._types import Bools, Floats, Ints
from scmrec.features._expression import kind_of_values
from scmrec.features.detect._assay import Assay, Input, open_assay
from scmrec.features.detect._measured import without_empty_barcodes
from scmrec.features.embed._normalise import detections, normaliser
from scmrec.features.embed._recipes import embed_alone
from scmrec.features.io._sparse import Block, column_sums, take_columns, with_data

# Every label keeps this many cells, if it has them and all labels together then take half of the room.
_PER_LABEL = 50
# Features are given up before there are fewer cells than this, or than the second number for each label.
_FEWEST_CELLS, _FEWEST_PER_LABEL = 4096, 20
# But a cell keeps this many values, on average.
_FEWEST_VALUES = 500


@dataclass(frozen=True)
class Draw:
    """Cells of a data set, as many as a fit looks at, and their own coordinates."""

    #: Its `sample` holds their values, and `sampled` their rows.
    assay: Assay
    #: NaN for an empty cell.
    coordinates: Floats
    #: How surely each barcode is a cell.
    quality: Floats


def draw_cells(
    side: Input,
    labels: Sequence[Ints],
    max_cells: int,
    max_values: int,
    n_comps: int,
    rng: np.random.Generator,
) -> Draw:
    """Read the cells that `fit_budget` chooses from. `labels` holds columns of codes, -1 where unknown."""
    assay = _open_unscaled(side, rng)
    test = without_empty_barcodes(assay, rng)[1]
    if len(assay.sampled) < assay.source.shape[0]:
        wanted = max(max_values // assay.source.values_per_row, _fewest_cells(labels, max_values))
        rows = np.sort(_by_priority(labels, 1.0, rng)[: max(len(assay.sampled), min(wanted, max_cells))])
        assay = replace(assay, sample=assay.take(rows), sampled=rows)
    quality = test(assay.sample)[:, 0]
    is_cell = quality == quality.max()
    cells = replace(assay, sample=assay.sample[is_cell], sampled=assay.sampled[is_cell])
    return Draw(assay, embed_alone(cells, n_comps, rng)(assay.sample), quality)


def fit_budget(
    draw: Draw,
    usable: Bools,
    labels: Sequence[Ints],
    max_cells: int,
    max_values: int,
    rng: np.random.Generator,
) -> tuple[Ints, Block, pd.DataFrame]:
    """The cells to keep, as places in the draw; their values; and the features that these are of."""
    places, assay = np.flatnonzero(usable), draw.assay
    labels = [codes[assay.sampled[places]] for codes in labels]
    order = _by_priority(labels, draw.quality[places], rng)[:max_cells]
    fewest = order[: _fewest_cells(labels, max_values)]
    values, var = assay.sample, assay.var
    if np.diff(values.indptr)[places[fewest]].sum() > max_values:
        rows = np.sort(fewest)
        columns = _telling_features(assay, places[rows], [codes[rows] for codes in labels], max_values)
        values, var = take_columns(values, columns), var.iloc[columns]
    lengths = np.diff(values.indptr)[places[order]]
    kept = places[np.sort(order[: np.searchsorted(lengths.cumsum(), max_values, side="right")])]
    return kept, values[kept], var


def unscaled_input(side: Input) -> Input:
    """The first of the side's matrices whose values are not scaled, or else the side itself."""
    return next(
        (each for each in (side, *side.substitutes()) if kind_of_values(each) != "scaled values"), side
    )


def _open_unscaled(side: Input, rng: np.random.Generator) -> Assay:
    """A few scaled genes look like any numbers. With no partner to tell, the side's other matrices do."""
    assay = open_assay(side, rng)
    if (side.modality, assay.modality) != ("auto", "other"):
        return assay
    other = unscaled_input(side)
    if other is side or not side.var.index.isin(other.var.index).all():
        return assay
    found = open_assay(other, rng)
    return found if found.modality == "rna" else assay


def _fewest_cells(labels: Sequence[Ints], max_values: int) -> int:
    n_labels = sum(np.count_nonzero(np.bincount(codes + 1)[1:]) for codes in labels)
    wanted = max(_FEWEST_CELLS, _FEWEST_PER_LABEL * n_labels)
    return int(max(min(wanted, max_values // _FEWEST_VALUES), n_labels))


def _by_priority(labels: Sequence[Ints], quality: Floats | float, rng: np.random.Generator) -> Ints:
    """The cells in an order in which a random draw takes turns with one that gives each label as many."""
    is_labelled = np.any([codes >= 0 for codes in labels], axis=0)
    # Cells without a label cast no vote, so they take no more room than those with one.
    odds = np.where(is_labelled, 1, min(1, (is_labelled.sum() + 1) / (np.sum(~is_labelled) + 1)))
    shuffled = np.argsort(rng.random(len(odds)) / odds + (quality < np.max(quality)) / odds.min())
    turns = np.arange(1, len(odds) + 1)
    n_labels = sum(int(codes.max()) + 1 for codes in labels)
    for codes in (column[shuffled] for column in labels):
        ranks = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        is_due = (ranks < _PER_LABEL) & (codes >= 0)
        turns[is_due] = np.minimum(turns, ranks * n_labels)[is_due]
    return np.asarray(shuffled[np.argsort(turns, kind="stable")])


def _telling_features(assay: Assay, rows: Ints, labels: Sequence[Ints], max_values: int) -> Ints:
    """The features that fit the budget on these rows with most variance between labels for each value."""
    values = normaliser(assay)(assay.sample[rows])
    means = column_sums(values) / len(rows)
    between = np.zeros(len(means))
    for codes in labels:
        members = np.unique(codes, return_inverse=True)[1]
        weights = np.bincount(members)[members] ** -0.5
        sums = csr_array((weights.astype(np.float32), (members, np.arange(len(rows))))) @ values
        between += column_sums(with_data(sums, sums.data**2)) - len(rows) * means**2
    costs = detections(assay.sample[rows]).astype(np.int64)
    order = np.argsort(-between / (costs + 1), kind="stable")
    is_kept = np.zeros(len(costs), bool)
    is_kept[order] = costs[order].cumsum() <= max_values
    return np.flatnonzero(is_kept | (costs == 0))
