"""The choice of a model."""

from dataclasses import replace

import numpy as np

from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._types import Floats
from scmrec.engine._integrate import as_one_batch
from scmrec.engine._pair import Pair
from scmrec.models import batch, fused, gromov


def embed(
    pair: Pair, mode: str, settings: Settings, rng: np.random.Generator, *, correct: bool
) -> JointEmbedding:
    """Both sides in one space, by the mode's model."""
    query, reference = pair.query, pair.reference
    if mode == "wasserstein":
        if not correct or pair.cost is not None:
            return JointEmbedding(query.values, reference.values, cost=pair.cost)
        model = batch.fit(reference, batch.common_frame((query, reference), rng), settings, rng)
        return batch.align(query, model, rng)
    query, reference = as_one_batch(query, rng), as_one_batch(reference, rng)
    if mode == "gromov" or settings.alpha == 1:
        return _by_geometry(replace(query, shared=None), replace(reference, shared=None), settings, rng)
    settings = replace(settings, alpha=fused.ALPHA if settings.alpha is None else settings.alpha)

    def with_links(xs: Floats, ys: Floats) -> JointEmbedding:
        return _by_geometry(replace(query, shared=xs), replace(reference, shared=ys), settings, rng)

    x, y = fused.fit((query, reference), rng)
    return fused.align(x, y, settings, rng, by_geometry=with_links)


def _by_geometry(
    query: Side, reference: Side, settings: Settings, rng: np.random.Generator
) -> JointEmbedding:
    # The reference's labels serve only to place the anchors.
    reference = replace(reference, labels=None) if query.labels is None else reference
    x, y = gromov.fit((query, reference), settings, rng)
    return gromov.align(x, y, settings, rng)
