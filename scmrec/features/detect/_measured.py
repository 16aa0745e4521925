"""What is no measurement: nearly empty barcodes, features filled with zeros, an instrument's channels."""

import re
from dataclasses import dataclass, replace

import numpy as np

from scmrec._blocks import parallel_map, sample_rows
from scmrec._rows import column_moments
from scmrec._types import Bools, Floats, Ints
from scmrec.features.detect._assay import Assay
from scmrec.features.io._sparse import Block

# A barcode is nearly empty if it detects under this share of the features that a typical cell does. With
# so many features it never is: that is the usual floor of quality control.
_NEARLY_EMPTY, _ENOUGH_FEATURES = 1 / 6, 200
# A feature of zeros was not measured if the other side's rate would have shown it in more cells than this.
# Zeros alone then come by chance one time in twenty.
_EXPECTED_CELLS = 3
# What flow and mass cytometers record of an event beside its markers.
_INSTRUMENT = re.compile(
    r"(hdr)?time|(event|cell)(length|number|id|index)?|cent(er|re)|offset|width|residual|(file|sample)(number|id)"
)


@dataclass(frozen=True)
class Quality:
    """From 0 to 1 for each row of a block, how surely it is a cell: 1 unless it is nearly empty."""

    #: The fewest features that a cell detects.
    least: float = 0.0

    def __call__(self, block: Block) -> Floats:
        shares = np.diff(block.indptr) / self.least if self.least else np.ones(block.shape[0])
        return np.asarray(np.minimum(shares, 1)[:, None] ** 2, np.float32)


def without_empty_barcodes(assay: Assay, rng: np.random.Generator) -> tuple[Assay, Quality]:
    """The side with a sample of cells alone, and the test that tells them from nearly empty barcodes."""
    detected = np.sort(np.diff(assay.sample.indptr)).astype(np.float64)
    if assay.modality not in ("rna", "atac") or not detected.any():
        return assay, Quality()
    # Weighted by its square, the median is a cell's even among a hundred times as many empty barcodes.
    typical = np.quantile(detected, 0.5, weights=detected**2, method="inverted_cdf")
    quality = Quality(min(_NEARLY_EMPTY * float(typical), _ENOUGH_FEATURES))
    is_cell = quality(assay.sample)[:, 0] == 1
    if is_cell.all():
        return assay, quality
    if is_cell.mean() > 0.5 or len(assay.sampled) == assay.source.shape[0]:
        return replace(assay, sample=assay.sample[is_cell], sampled=assay.sampled[is_cell]), quality
    cells = np.flatnonzero(assay.map(quality)[:, 0] == 1)
    size = len(replace(assay.source, values_per_row=int(typical)).sample(rng))
    sampled = cells[sample_rows(len(cells), size, rng)]
    return replace(assay, sample=assay.take(sampled), sampled=sampled), quality


def measured_on_both(assays: list[Assay], columns: list[Ints]) -> Bools:
    """Which of the shared features, at these columns of each side, are a measurement on both."""
    sizes = [assay.sample.shape[0] for assay in assays]
    moments = parallel_map(column_moments, [assay.sample for assay in assays])
    query, reference = (each[0, own] / size for each, own, size in zip(moments, columns, sizes, strict=True))
    filled_in = (query == 0) & (reference * sizes[0] > _EXPECTED_CELLS)
    filled_in |= (reference == 0) & (query * sizes[1] > _EXPECTED_CELLS)
    kept = ~filled_in | (len(query) <= 3)
    if assays[1].modality in ("protein", "other"):
        names = (re.sub(r"[\W_]", "", name.casefold()) for name in assays[1].names[columns[1]])
        kept &= [_INSTRUMENT.fullmatch(name) is None for name in names]
    return np.asarray(kept | (not (kept & (query > 0) & (reference > 0)).any()))
