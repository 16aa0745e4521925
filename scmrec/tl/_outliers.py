"""Outliers by repeated subsampling: the paper's section 3.3."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from anndata import AnnData
from scipy.sparse import issparse

from scmrec import _store as store
from scmrec._blocks import map_rows, parallel_map, workers
from scmrec._checks import as_generator, per_side, require_range
from scmrec._linalg import squared_norms
from scmrec._types import Bools, Floats, Ints, PerSide, Seed
from scmrec.engine import Matching, Metric, Mode, match
from scmrec.geometry import build_geometry
from scmrec.tl._request import read_request

# A cell's distances are compared with its partner's at this many matched pairs.
_LANDMARKS = 64


def mrec_outliers(
    query: AnnData,
    reference: AnnData,
    *,
    mode: Mode | Literal["auto"] = "auto",
    use_rep: PerSide[str] | None = None,
    metric: PerSide[Metric] = "euclidean",
    n_rounds: int = 3,
    key_added: str = "mrec",
    copy: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> tuple[AnnData, AnnData] | None:
    """Score each cell of both sides by the distortion of its matches, over random subsamples.

    Each round splits both sides into halves, and matches half to half in both directions, with free
    marginals so that no cell is forced onto a far partner. It needs no earlier alignment, and changes none.

    Parameters
    ----------
    query, reference, mode, use_rep, metric
        As in `scmrec.tl.mrec_align`.
    n_rounds
        The number of splits. Every cell is matched once in each, and a round takes about as long as
        two to four alignments.
    key_added, copy, n_jobs, rng
        As in `scmrec.tl.mrec_align`.

    Returns
    -------
    `(query, reference)` if `copy`. It writes `obs["mrec_outlier_score"]` on both sides: the cell's
    distortion over that of a typical cell, as the median of the rounds. It is NaN for an empty cell.
    """
    store.check_pair(query, reference)
    require_range("n_rounds", n_rounds, 1, integer=True)
    if copy:
        query, reference = store.copy_pair(query, reference)
    generator = as_generator(rng)
    with workers(n_jobs):
        given = read_request(
            query, reference, mode=mode, use_rep=use_rep, key=key_added, rng=generator
        ).arguments
        metrics: tuple[Any, Any] = per_side("metric", metric)
        sides = tuple(map(_Cells, (given["x"], given["y"]), given.get("shared") or (None, None), metrics))
        usable = [
            np.ones(a.n_obs, bool) if w is None else w > 0
            for a, w in zip((query, reference), given["weights"], strict=True)
        ]
        trials = list(_trials(usable, n_rounds, generator))
        scored = parallel_map(
            partial(_score, sides, given["mode"]), trials, remote=True, progress="Subsampling"
        )
        scores = [np.full((n_rounds, len(cells)), np.nan, np.float32) for cells in usable]
        for trial, values in zip(trials, scored, strict=True):
            scores[trial.side][trial.round, trial.own] = values
    store.write_outlier_scores(
        query, reference, (np.median(scores[0], 0), np.median(scores[1], 0)), key_added
    )
    return (query, reference) if copy else None


@dataclass(frozen=True)
class _Cells:
    values: Any
    shared: Any
    metric: Metric

    def take(self, cells: Ints) -> "_Cells":
        values = self.values.tocsr()[cells].toarray() if issparse(self.values) else self.values[cells]
        values = values[:, cells] if self.metric == "precomputed" else values
        return _Cells(values, None if self.shared is None else self.shared[cells], self.metric)


@dataclass(frozen=True)
class _Trial:
    """One match, from the `own` cells of a side to `other` cells of the other."""

    round: int
    side: int
    own: Ints
    other: Ints
    seed: int


def _trials(usable: list[Bools], n_rounds: int, rng: np.random.Generator) -> Iterator[_Trial]:
    for number in range(n_rounds):
        orders = [rng.permutation(np.flatnonzero(cells)) for cells in usable]
        for half in (0, 1):
            # The two halves of a single cell are both that cell.
            cells = [np.sort(order[half % len(order) :: 2]) for order in orders]
            yield from (_Trial(number, s, cells[s], cells[1 - s], int(rng.integers(2**31))) for s in (0, 1))


def _score(sides: tuple[_Cells, ...], mode: Mode, trial: _Trial) -> Floats:
    own, other = sides[trial.side].take(trial.own), sides[1 - trial.side].take(trial.other)
    rng = np.random.default_rng(trial.seed)
    shared = None if own.shared is None else (own.shared, other.shared)
    metric = own.metric, other.metric
    matching = match(
        own.values, other.values, mode=mode, shared=shared, metric=metric, balance=0, quiet=True, rng=rng
    )
    if mode == "wasserstein":
        lengths = np.sqrt(squared_norms(matching.joint[0] - matching.joint[1][matching.mapping]))
    else:
        lengths = _bending(matching, own, other, rng)
    return np.asarray(lengths / (np.median(lengths) or lengths.mean() or 1))


def _bending(matching: Matching, own: _Cells, other: _Cells, rng: np.random.Generator) -> Floats:
    """The median gap between a cell's distances to some landmarks and its partner's to theirs.

    Medians, also for each side's unit, keep the outliers from setting the other cells' scores.
    """
    gx, gy = (
        build_geometry(s.values, "euclidean" if s.metric == "auto" else s.metric, rng) for s in (own, other)
    )
    partners = matching.mapping
    marks = rng.integers(len(partners), size=_LANDMARKS)
    x_unit = float(np.median(gx.distances(marks, marks))) or 1
    y_unit = float(np.median(gy.distances(partners[marks], partners[marks]))) or 1

    def block(rows: slice) -> Floats:
        gaps = gx.distances(marks, rows) / x_unit - gy.distances(partners[marks], partners[rows]) / y_unit
        return np.asarray(np.median(np.abs(gaps), axis=0))

    return map_rows(block, len(partners), _LANDMARKS)
