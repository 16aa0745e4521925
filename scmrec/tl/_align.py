"""Align two AnnData objects."""

from collections.abc import Sequence
from typing import Literal

from anndata import AnnData
from numpy.typing import ArrayLike

from scmrec import _store as store
from scmrec._blocks import workers
from scmrec._checks import as_generator
from scmrec._read import names_in
from scmrec._types import PerSide, Seed
from scmrec.engine import Metric, Mode
from scmrec.matchers import Matcher
from scmrec.partition import Partitioner
from scmrec.tl._job import Job
from scmrec.tl._labels import Labelling


def mrec_align(
    query: AnnData,
    reference: AnnData,
    *,
    labels: str | Sequence[str] | None = None,
    mode: Mode | Literal["auto"] = "auto",
    use_rep: PerSide[str] | None = None,
    metric: PerSide[Metric] = "auto",
    anchors: str | None = None,
    weights: PerSide[str | ArrayLike | None] = None,
    batch_key: PerSide[str | None] = None,
    min_confidence: float = 0.0,
    probabilities: bool = False,
    balance: float | Literal["auto"] = "auto",
    correct: bool | Literal["auto"] = "auto",
    alpha: float | Literal["auto"] = "auto",
    epsilon: float | Literal["auto"] = "auto",
    partitioner: str | Partitioner = "kmeans",
    matcher: str | Matcher = "auto",
    n_clusters: int | Literal["auto"] = "auto",
    leaf_size: int = 1024,
    recursive: bool = True,
    key_added: str = "mrec",
    copy: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData] | None:
    """Couple the query's cells to the reference's, and transfer labels across the coupling.

    Parameters
    ----------
    query, reference
        The two data sets, after `scmrec.pp.mrec_prepare` unless `use_rep` is given.
    labels
        One or more columns of `reference.obs` to transfer. The first may also shape the distances.
    mode
        `"wasserstein"`, `"gromov"` or `"fused"`. `"auto"` takes what suits the prepared data.
    use_rep
        Your own coordinates: a key of `obsm` or `"X"`, or a `(query, reference)` tuple. It needs `mode`.
        With `metric="precomputed"` it names square matrices of distances, in `obsm` or `obsp`.
    metric
        The distance within each side, as in `scmrec.match`. On geometry alone, `"auto"` tries several.
    anchors
        A column of `query.obs` that gives a few cells their label and is missing for the others.
    weights
        The cells' masses: a column of `obs`, `"geometry"` to match shape and not abundance, or a
        `(query, reference)` tuple of those, of arrays or of None.
    batch_key
        A column of `reference.obs` that tells the batches that it is made of; or a `(query, reference)`
        tuple of columns, of which either may be None. Each sample of the query then gets its own
        correction, and all land in one joint space.
    min_confidence
        Cells whose confidence is lower stay unassigned.
    probabilities
        Also store each label's probability.
    balance, correct, alpha, epsilon, partitioner, matcher, n_clusters, leaf_size, recursive
        The engine's options: see `scmrec.match`.
    key_added
        The prefix of every key written.
    copy
        Return aligned copies, and leave the objects as they are.
    n_jobs
        The number of threads; all cores by default. It never changes the result.
    rng
        A seed or a generator.

    Returns
    -------
    `(query, reference)` if `copy`. It replaces any earlier result under `key_added`, and writes

    - `query.obs["mrec_<column>"]` and `["mrec_<column>_confidence"]` for each of `labels`;
    - `query.obsm["mrec_<column>_probabilities"]`, on request;
    - `query.obs["mrec_match"]`, the best reference cell, and `["mrec_novelty"]`;
    - `query.obs["mrec_agreement"]`, the trust in the cell's match, which scales every confidence;
    - `query.obsm["mrec_coupling"]` and `query.uns["mrec"]`;
    - `obsm["X_mrec"]` and `uns["mrec_joint"]` on both sides.
    """
    store.check_pair(query, reference)
    if copy:
        query, reference = store.copy_pair(query, reference)
    columns = names_in(labels)
    source = {
        "mode": mode,
        "use_rep": use_rep,
        "anchors": anchors,
        "weights": weights,
        "batch_key": batch_key,
    }
    engine = {
        "metric": metric,
        "balance": balance,
        "correct": correct,
        "alpha": alpha,
        "epsilon": epsilon,
        "partitioner": partitioner,
        "matcher": matcher,
        "n_clusters": n_clusters,
        "leaf_size": leaf_size,
        "recursive": recursive,
    }
    job = Job(query, reference, columns, Labelling(key_added, min_confidence, probabilities))
    generator = as_generator(rng)
    with workers(n_jobs):
        request = job.read(source, generator)
        matching = request.solve(**engine, rng=generator)
        job.write(request, matching, {**source, **engine, "rng": rng}, generator)
    return (query, reference) if copy else None
