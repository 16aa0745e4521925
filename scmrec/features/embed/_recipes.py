"""The recipe that fits a modality, for one side or for two that share their features."""

import numpy as np

from scmrec._linalg import principal_axes
from scmrec._types import Ints
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._modality import PANEL
from scmrec.features.detect._shared import own_features
from scmrec.features.embed._atac import fit_atac
from scmrec.features.embed._embedding import Embedding
from scmrec.features.embed._normalise import normaliser
from scmrec.features.embed._rna import fit_rna

# In up to this many dimensions a row of zeros is a position; in more, a cell where nothing was measured.
_SPACE = 3


def embed_alone(assay: Assay, n_comps: int, rng: np.random.Generator) -> Embedding:
    """The map from a side's blocks to coordinates of its own."""
    columns, ids = own_features(assay)
    return embed([assay], [columns], ids, n_comps, rng)[0]


def embed(
    assays: list[Assay], columns: list[Ints], ids: Ints, n_comps: int, rng: np.random.Generator
) -> list[Embedding]:
    """Maps into one space, fitted on the samples of sides whose `columns` hold the features `ids`."""
    sides = [
        (assay.sample, normaliser(assay, own, partner=partner), own)
        for assay, own, partner in zip(assays, columns, assays[::-1], strict=True)
    ]
    for assay, (sample, normalise, _) in zip(assays, sides, strict=True):
        if len(ids) > _SPACE and normalise.empty(sample[:8]).all() and normalise.empty(sample).all():
            raise ValueError(
                f"{assay.source.decode.where} holds only zeros in the {len(ids):,} features to compare. "
                "Name the layer of counts with layer=."
            )
    if assays[0].modality == "atac":
        return fit_atac(sides, ids, n_comps, rng)
    if assays[0].modality in ("rna", "activity"):
        return fit_rna(sides, ids, n_comps, rng)
    if len(ids) <= PANEL:
        as_given = np.argsort(columns[-1])
        return [
            Embedding(normalise, own[as_given], has_origin=len(ids) <= _SPACE) for _, normalise, own in sides
        ]
    axes, centre = principal_axes(
        [normalise(sample, own) for sample, normalise, own in sides], n_comps, rng, ids
    )
    return [Embedding(normalise, own, axes, centre @ axes) for _, normalise, own in sides]
