"""Register two tissue slices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from scmrec import _store as store
from scmrec._blocks import workers
from scmrec._checks import as_generator, per_side
from scmrec._read import names_in
from scmrec._types import Floats, PerSide, Seed
from scmrec.engine import Registered, Transform, TransformKind, check_options, register
from scmrec.tl._job import Job
from scmrec.tl._labels import Labelling
from scmrec.tl._request import Request
from scmrec.tl._slices import read_expression, read_positions


def mrec_register(
    query: AnnData,
    reference: AnnData,
    *,
    spatial_key: PerSide[str] = "spatial",
    labels: str | Sequence[str] | None = None,
    transform: TransformKind = "rigid",
    mirror: bool | Literal["auto"] = "auto",
    alpha: float = 0.5,
    modality: PerSide[str] = "auto",
    layer: PerSide[str | None] = None,
    gene_symbols: PerSide[str | list[str] | None] = None,
    use_rep: PerSide[str] | None = None,
    min_confidence: float = 0.0,
    probabilities: bool = False,
    key_added: str = "mrec",
    copy: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData] | None:
    """Lay one tissue slice on another by their expression, and couple cells that are near and alike.

    The slices may overlap in part, and differ in batch, gene panel and resolution. They need no
    `scmrec.pp.mrec_prepare`.

    Parameters
    ----------
    query, reference
        The slice to move, and the one whose frame is kept.
    spatial_key
        The entry of `obsm` with positions in two or three dimensions, or a `(query, reference)` tuple.
    labels
        One or more columns of `reference.obs` to transfer. They play no part in the registration.
    transform
        `"rigid"` turns, mirrors and shifts the query. `"similarity"` also scales it, for slices in
        different units. `"smooth"` adds a smooth warp to that.
    mirror
        Whether the query is a mirror image of the reference. `"auto"` tries both.
    alpha
        The weight of position, against expression, in the coupling; from 0 to 1. It does not change the
        transform.
    modality, layer, gene_symbols
        How to read the expression: see `scmrec.pp.mrec_prepare`.
    use_rep
        Your own coordinates of expression, in one space for both slices: a key of `obsm` or `"X"`, or a
        `(query, reference)` tuple.
    min_confidence
        Cells whose confidence is lower stay unassigned.
    probabilities
        Also store each label's probability.
    key_added
        The prefix of every key written.
    copy
        Return registered copies, and leave the objects as they are.
    n_jobs
        The number of threads; all cores by default. It never changes the result.
    rng
        A seed or a generator.

    Returns
    -------
    `(query, reference)` if `copy`. It writes all that `scmrec.tl.mrec_align` writes, and

    - `query.obsm["mrec_registered"]`, the query's positions in the reference's frame;
    - `query.uns["mrec"]["transform"]`, which `scmrec.tl.mrec_transform_points` applies to other points.

    `query.obs["mrec_agreement"]` is low outside the overlap, and where the two slices show different tissue.
    """
    store.check_pair(query, reference)
    check_options(transform, mirror, alpha)
    if copy:
        query, reference = store.copy_pair(query, reference)
    positions = read_positions(query, reference, per_side("spatial_key", spatial_key))
    job = _Job(query, reference, names_in(labels), Labelling(key_added, min_confidence, probabilities))
    source = {"modality": modality, "layer": layer, "gene_symbols": gene_symbols, "use_rep": use_rep}
    options: dict[str, Any] = {"transform": transform, "mirror": mirror, "alpha": alpha}
    generator = as_generator(rng)
    with workers(n_jobs):
        expression, doubts = read_expression(query, reference, generator, **source)
        result = register(positions, expression, **options, rng=generator)
        del expression
        job.finish(result, doubts, {"spatial_key": spatial_key, **source, **options, "rng": rng}, generator)
    return (query, reference) if copy else None


def mrec_transform_points(query: AnnData, points: ArrayLike, *, key: str = "mrec") -> Floats:
    """Take other points, such as transcripts or an image's corners, to the reference's frame.

    Parameters
    ----------
    query
        The query, after `scmrec.tl.mrec_register`.
    points
        Positions in the frame that the query had, with the coordinates along the last axis.
    key
        The `key_added` of the registration.

    Returns
    -------
    An array of the same shape.
    """
    transform = Transform(**store.read_registration(query, key)["transform"])
    given, n_axes = np.asarray(points, np.float64), len(transform.matrix) - 1
    if given.shape[-1:] != (n_axes,):
        raise ValueError(
            f"points has shape {given.shape}, but the slices have {n_axes} axes. Give a row of {n_axes} "
            "coordinates for each point."
        )
    return transform(given.reshape(-1, n_axes)).reshape(given.shape)


class _Job(Job):
    """An alignment that also stores a registration."""

    def __init__(self, query: AnnData, reference: AnnData, columns: list[str], labelling: Labelling) -> None:
        super().__init__(query, reference, columns, labelling)
        store.claim_registration(self._edits[0], labelling.key)

    def finish(
        self, result: Registered, doubts: list[str], params: dict[str, Any], rng: np.random.Generator
    ) -> None:
        store.put_registration(self._edits[0], result, self.labelling.key)
        matching = replace(result.matching, doubts=(*doubts, *result.matching.doubts))
        request = Request({"x": result.positions, "y": result.positions, "mode": "spatial"})
        self.write(request, matching, params, rng)
