"""Raw values to comparable ones, one block at a time, without filling in zeros."""

from dataclasses import dataclass

import numpy as np

from scmrec._blocks import kernel
from scmrec._rows import column_moments, row_sums
from scmrec._types import Bools, Floats, Ints
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._values import LARGEST_LOG
from scmrec.features.io._sparse import Block, take_columns, with_data

#: Cells are brought to this many counts before the logarithm.
TARGET = 10_000.0
# Denoised values come arbitrarily near zero, and would seem arbitrarily deep.
_DEEPEST = 1e6
# Keeps the rarest peaks from the largest weights; a share of the mean frequency.
_IDF_FLOOR = 0.1
# Values that differ by less than this share stand for one count, apart from rounding.
_SAME_COUNT = 1e-4


@dataclass(frozen=True)
class Normaliser:
    """`log(1 + count * the cell's factor)`; by default, per 10,000 counts.

    `depth` gives the factor: from the "total" of the counts, from their "geometric" mean (CLR), or
    "none". With "length" (TF-IDF) a detected feature has its weight, rows have unit length, and no
    logarithm is taken. With "plain" the values are left as they are.
    """

    depth: str = "total"
    #: 1 for each feature that counts towards a cell's depth, else 0; by default all do.
    counted: Floats | None = None
    #: Of the logarithm that was already taken, which is undone first.
    base: float | None = None
    weights: Floats | None = None
    target: float = TARGET
    #: Whether each cell's counts were multiplied by an unknown factor, which CLR would not cancel.
    rescaled: bool = False

    def __call__(self, block: Block, columns: Ints | None = None) -> Block:
        """The normalised block, cut to `columns`."""
        return self.logged(*self.linear(block), columns)

    def linear(self, block: Block) -> tuple[Block, Floats]:
        """The counts behind a block, and each cell's factor, which is 0 for an empty cell."""
        counts = self.counts(block)
        return counts, self._factors(counts)

    def counts(self, block: Block) -> Block:
        """The counts behind a block."""
        if self.depth == "plain":
            return block
        if block.data.min(initial=0) < 0:
            raise ValueError(
                "Some cells have negative values, though most hold counts or their logarithms. "
                "Remove those cells, or name the layer of counts with layer=."
            )
        if self.weights is not None:
            block = with_data(block, self.weights.take(block.indices))
        elif self.base is not None:
            logs = np.minimum(block.data, LARGEST_LOG) * np.float32(np.log(self.base))
            block = with_data(block, np.expm1(logs, out=logs))
        return _whole_counts(block) if self.rescaled else block

    def logged(self, counts: Block, factors: Floats, columns: Ints | None = None) -> Block:
        """The second half of a call, for the result of `linear`."""
        if columns is not None:
            counts = take_columns(counts, columns)
        if self.depth == "plain":
            return counts
        data = np.repeat(factors.astype(np.result_type(factors, counts.dtype)), np.diff(counts.indptr))
        data *= counts.data
        if self.depth != "length":
            # NumPy's log1p has no vector form without AVX-512, and then takes five times as long.
            np.log(np.add(data, 1, out=data), out=data)
        return with_data(counts, data)

    def empty(self, block: Block) -> Bools:
        """The cells with nothing in the counted features."""
        return np.asarray(self.linear(block)[1] == 0)

    def _totals(self, block: Block) -> Floats:
        return row_sums(block, np.ones(block.shape[1], np.float32) if self.counted is None else self.counted)

    def _factors(self, counts: Block) -> Floats:
        if self.depth == "plain":
            return (self._totals(with_data(counts, np.abs(counts.data))) > 0).astype(np.float32)
        if self.depth == "length":
            lengths = np.sqrt(self._totals(with_data(counts, counts.data**2)))
            return np.asarray(np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0))
        totals = self._totals(
            with_data(counts, np.log1p(counts.data)) if self.depth == "geometric" else counts
        )
        filled = totals > 0
        if self.depth == "none":
            return filled.astype(np.float32)
        if self.depth == "geometric":
            n_counted = counts.shape[1] if self.counted is None else int(self.counted.sum())
            return np.asarray(np.exp(-totals / n_counted) * filled)
        return np.asarray(np.divide(self.target, totals, out=np.zeros_like(totals), where=filled))


def normaliser(assay: Assay, columns: Ints | None = None, *, partner: Assay | None = None) -> Normaliser:
    """The usual normalisation of the assay's modality, with depth taken over `columns`.

    Logarithms of unknown origin are kept as they are, unless they must meet a `partner`'s counts.
    """
    counted = None
    if columns is not None:
        counted = np.zeros(len(assay.names), np.float32)
        counted[columns] = 1
    values = assay.values
    if values.kind == "plain":
        return Normaliser("plain", counted)
    if assay.modality == "atac":
        return Normaliser("length", counted, weights=idf_weights(detections(assay.sample)))
    if all(side.values.kind == "logged" and not side.values.proven for side in (assay, partner or assay)):
        return Normaliser("none", counted, np.e)
    if assay.modality == "protein":
        return Normaliser("geometric", counted, values.base, rescaled=not values.whole)
    return Normaliser("total", counted, values.base)


def _whole_counts(block: Block) -> Block:
    """Each cell's values in units of one count: the least step between two of them, or from 0."""
    values = np.sort(block.toarray(), axis=1)
    steps = np.diff(values, axis=1, prepend=0)
    units = np.where(steps > _SAME_COUNT * values, steps, np.inf).min(axis=1).astype(block.dtype)
    return with_data(block, block.data / np.repeat(units, np.diff(block.indptr)))


def detections(sample: Block) -> Floats:
    """The number of cells in which each feature is not zero."""
    return np.asarray(column_moments(sample)[0], sample.dtype)


def idf_weights(detected: Floats) -> Floats:
    """The root of the inverse document frequency, which gives all peaks the same sampling noise."""
    return np.asarray((detected + _IDF_FLOOR * max(float(detected.mean()), 1e-6)) ** -0.5, np.float32)


def count_units(counts: Block, counted: Floats | None) -> Floats:
    """What stands for one count in each cell whose counts were rescaled: its smallest `counted` value."""
    counted = np.ones(counts.shape[1], np.float32) if counted is None else counted
    units = np.ones(counts.shape[0], np.float32)
    _find_units(counts.indptr, counts.indices, counts.data, counted, units)
    return units


@kernel
def _find_units(indptr: Ints, indices: Ints, data: Floats, counted: Floats, units: Floats) -> None:
    for i in range(len(units)):
        columns, values = indices[indptr[i] : indptr[i + 1]], data[indptr[i] : indptr[i + 1]]
        least, total = np.inf, 0.0
        for k in range(len(values)):
            total += values[k] * counted[np.uint32(columns[k])]
            if values[k] < least and counted[columns[k]] > 0:
                least = values[k]
        if total > 0:
            units[i] = max(least, total / _DEEPEST)


def median_depth(linear: tuple[Block, Floats], counted: Floats | None) -> float:
    """The median total of cells given by `Normaliser.linear` with the default target.

    The answer is the same whether or not the counts were normalised before.
    """
    per_count = count_units(linear[0], counted) * linear[1]
    return float(np.median(TARGET / per_count[per_count > 0]))
