"""One space for two sides whose features are paired, fitted on what was truly measured."""

import numpy as np
from scipy.sparse import csr_array

from scmrec._blocks import parallel_map
from scmrec._types import Ints
from scmrec.features._sampled import in_rows
from scmrec.features.detect._assay import Assay, Preparation
from scmrec.features.detect._measured import measured_on_both, without_empty_barcodes
from scmrec.features.embed._embedding import Embedding, SideBySide
from scmrec.features.embed._normalise import count_units
from scmrec.features.embed._recipes import embed
from scmrec.features.io._sparse import take_columns, with_data


def prepare_joint(
    assays: list[Assay], columns: list[Ints], ids: Ints, n_comps: int, rng: np.random.Generator
) -> Preparation:
    """The coordinates of two sides whose `columns` hold the features `ids`."""
    cells, qualities = zip(*(without_empty_barcodes(assay, rng) for assay in assays), strict=True)
    kept = measured_on_both(list(cells), columns)
    embeddings = embed(list(cells), [own[kept] for own in columns], ids[kept], n_comps, rng)
    x, y = (
        a.map(SideBySide(maps))
        for a, maps in zip(assays, zip(embeddings, qualities, strict=True), strict=True)
    )
    counts = None
    if assays[0].modality == "rna":
        counts = tuple(
            parallel_map(lambda job: _counts(*job), zip(cells, embeddings, rng.spawn(2), strict=True))
        )
    return Preparation(
        (np.ascontiguousarray(x[:, :-1]), np.ascontiguousarray(y[:, :-1])),
        "wasserstein",
        {"shared_features": len(ids), "unmeasured_features": int(np.count_nonzero(~kept))},
        [],
        counts=counts,
        quality=(x[:, -1].astype(np.float32), y[:, -1].astype(np.float32)),
    )


def _counts(assay: Assay, embedding: Embedding, rng: np.random.Generator) -> csr_array:
    """All cells by the highly variable genes. Only the rows of the sample, or of a part of it, are filled."""
    assert embedding.columns is not None
    counts = embedding.normalise.counts(assay.sample)
    units = (
        np.ones(len(assay.sampled), np.float32)
        if assay.values.whole
        else count_units(counts, embedding.normalise.counted)
    )
    counts = take_columns(counts, embedding.columns)
    counts = with_data(counts, counts.data / np.repeat(units, np.diff(counts.indptr)))
    return in_rows(counts, assay.sampled, assay.source.shape[0], rng)
