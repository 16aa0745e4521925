"""The paper's search over the black boxes and their parameters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from time import perf_counter
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from scmrec import _store as store
from scmrec._blocks import parallel_map, workers
from scmrec._checks import as_generator, require_range, suggest
from scmrec._read import as_labels, names_in, read_column
from scmrec._types import PerSide, Seed
from scmrec.engine import Matching, Mode
from scmrec.metrics import label_accuracy
from scmrec.tl._job import Job
from scmrec.tl._labels import Labelling
from scmrec.tl._request import Request
from scmrec.transfer import vote

_DEFAULT_GRID: dict[str, list[Any]] = {"partitioner": ["kmeans", "voronoi"], "n_clusters": [16, 32, 64]}
# These change what is minimised, so distortions compare only between runs that agree on them.
_DEFINING = ("balance", "metric", "alpha", "correct")
_OPTIONS = ("partitioner", "n_clusters", "matcher", "epsilon", "leaf_size", "recursive", *_DEFINING)


class _Run(NamedTuple):
    options: dict[str, Any]
    repeat: int
    seed: int


def mrec_search(
    query: AnnData,
    reference: AnnData,
    *,
    grid: Mapping[str, Any] | None = None,
    repeats: int = 1,
    labels: str | Sequence[str] | None = None,
    truth: str | None = None,
    mode: Mode | Literal["auto"] = "auto",
    use_rep: PerSide[str] | None = None,
    anchors: str | None = None,
    weights: PerSide[str | ArrayLike | None] = None,
    batch_key: PerSide[str | None] = None,
    min_confidence: float = 0.0,
    probabilities: bool = False,
    key_added: str = "mrec",
    n_jobs: int | None = None,
    rng: Seed = 0,
    **options: Any,
) -> pd.DataFrame:
    """Align with every combination of some options, and store the result with the least distortion.

    Runs are ranked only against those with the same `balance`, `metric`, `alpha` and `correct`, since a
    collapsed plan has little distortion. The stored result is the best of the largest such group, and
    of the first among groups of one size. Runs go to an active Dask client, or else to threads.

    Parameters
    ----------
    query, reference, labels, mode, use_rep, anchors, weights, batch_key
        As in `scmrec.tl.mrec_align`.
    grid
        The values to try for any of `partitioner`, `n_clusters`, `matcher`, `epsilon`, `leaf_size`,
        `recursive`, `balance`, `metric`, `alpha` and `correct`. By default, two partitioners with 16,
        32 and 64 parts.
    repeats
        The number of seeds for each combination. It may also be an entry of `grid`.
    truth
        A column of `query.obs` with the true labels. It adds `accuracy` to the table, and has no part
        in the choice.
    min_confidence, probabilities, key_added, n_jobs, rng
        As in `scmrec.tl.mrec_align`.
    **options
        Any of the grid's options, fixed for all runs.

    Returns
    -------
    A row for each run: its options, `repeat`, `seed`, `distortion`, `stability`, `seconds`, its `group`
    and its `rank` there, whether it is the `best`, and the `error` of a run that failed. The table is
    also stored as `query.uns["mrec"]["search"]`, beside all that `scmrec.tl.mrec_align` writes.
    """
    store.check_pair(query, reference)
    generator = as_generator(rng)
    runs = _plan(grid, repeats, options, generator)
    source = {
        "mode": mode,
        "use_rep": use_rep,
        "anchors": anchors,
        "weights": weights,
        "batch_key": batch_key,
    }
    job = Job(query, reference, names_in(labels), Labelling(key_added, min_confidence, probabilities))
    scoring = None if truth is None else _read_truth(job, truth)
    with workers(n_jobs):
        request = job.read(source, generator)
        outcomes = parallel_map(partial(_attempt, request), runs, remote=True, progress="Searching")
        table, winner, matching = _tabulate(runs, outcomes, scoring)
        params = {**source, **winner.options, "rng": winner.seed}
        job.write(request, matching, params, generator, search=table.copy())
    return table


def _plan(
    grid: Mapping[str, Any] | None, repeats: int, fixed: Mapping[str, Any], rng: np.random.Generator
) -> list[_Run]:
    if not isinstance(grid, Mapping | None):
        raise TypeError('grid maps options to their values, such as {"n_clusters": [16, 64]}.')
    usual = {name: values for name, values in _DEFAULT_GRID.items() if name not in fixed}
    axes = dict[str, Any](usual if grid is None else grid)
    repeats = axes.pop("repeats", repeats)
    require_range("repeats", repeats, 1, integer=True)
    axes = {name: list(v) if pd.api.types.is_list_like(v) else [v] for name, v in axes.items()}
    for name in (*axes, *fixed):
        if name not in _OPTIONS:
            raise ValueError(f"{name!r} is no option of the search. {suggest(name, (*_OPTIONS, 'repeats'))}")
        if name in axes and (name in fixed or not axes[name]):
            raise ValueError(f"Give {name} either one or more values in the grid, or one as a keyword.")
    seeds = rng.integers(2**31, size=repeats).tolist()
    settings = (
        {"metric": "auto", **fixed, **dict(zip(axes, v, strict=True))} for v in product(*axes.values())
    )
    return [_Run(options, repeat, seed) for options in settings for repeat, seed in enumerate(seeds)]


def _read_truth(job: Job, truth: str) -> tuple[Any, Any]:
    if not job.columns:
        raise ValueError("truth= scores a transferred label. Name the reference's column with labels=.")
    known = as_labels(read_column(job.reference, "reference", job.columns[0]), "reference")
    return known, as_labels(read_column(job.query, "query", truth), "query")


def _attempt(request: Request, run: _Run) -> tuple[Matching | str, float]:
    """The run's result or the reason why it failed, and its time."""
    start = perf_counter()
    try:
        return request.solve(**run.options, rng=run.seed), perf_counter() - start
    except Exception as error:  # A user's black box may raise anything.
        return f"{type(error).__name__}: {error}", np.nan


def _tabulate(
    runs: list[_Run], outcomes: Iterable[tuple[Matching | str, float]], scoring: tuple[Any, Any] | None
) -> tuple[pd.DataFrame, _Run, Matching]:
    """The table, and the run to store. Only each group's best result is kept meanwhile."""
    rows: list[dict[str, Any]] = []
    groups: list[list[Any]] = []
    leaders: dict[int, tuple[int, Matching]] = {}
    for number, (run, (result, seconds)) in enumerate(zip(runs, outcomes, strict=True)):
        rows.append({"repeat": run.repeat, "seed": run.seed, "seconds": seconds, "group": -1})
        if isinstance(result, str):
            rows[-1]["error"] = result
            continue
        # The notes say what "auto" came to.
        definition = [result.notes.get(name, run.options.get(name)) for name in _DEFINING]
        if definition not in groups:
            groups.append(definition)
        group = groups.index(definition)
        rows[-1].update(group=group, error="", **_scores(result, scoring))
        if group not in leaders or result.distortion < leaders[group][1].distortion:
            leaders[group] = number, result
    if not leaders:
        raise ValueError(f"Every run of the search failed, the first with {rows[0]['error']}")
    best, matching = leaders[Counter(row["group"] for row in rows if not row["error"]).most_common(1)[0][0]]
    table = pd.DataFrame({name: _column([run.options[name] for run in runs]) for name in runs[0].options})
    table = table.join(pd.DataFrame(rows))
    table["rank"] = table.groupby("group")["distortion"].rank(method="first")
    table["best"] = table.index == best
    table["error"] = table.pop("error").astype("category")
    return table, runs[best], matching


def _scores(matching: Matching, scoring: tuple[Any, Any] | None) -> dict[str, float]:
    scores = {"distortion": matching.distortion, "stability": matching.stability}
    if scoring is not None:
        known, true = scoring
        winners = vote(matching.coupling, known.codes, len(known.categories)).winners
        scores["accuracy"] = label_accuracy(pd.Categorical.from_codes(winners, dtype=known.dtype), true)
    return scores


def _column(values: list[Any]) -> Any:
    """An option's values in a form that can be saved: numbers if all are, or else text."""
    column = pd.Series([store.plain(value) for value in values])
    return column if pd.api.types.is_numeric_dtype(column) else column.map(str).astype("category")
