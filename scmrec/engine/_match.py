"""The engine's front door."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias, TypeVar

from numpy.typing import ArrayLike

from scmrec._blocks import workers
from scmrec._checks import as_generator, require_choice, require_range, warn
from scmrec._inputs import Settings
from scmrec._types import Floats, PerSide, Seed
from scmrec.engine._direct import require_direct_fits
from scmrec.engine._pair import read_pair, with_measurements
from scmrec.engine._result import Matching
from scmrec.engine._run import run
from scmrec.matchers import MATCHERS, Matcher
from scmrec.partition import PARTITIONERS, Partitioner

_Box = TypeVar("_Box")

Mode: TypeAlias = Literal["wasserstein", "gromov", "fused"]
Metric: TypeAlias = str | Callable[[Floats, Floats], Floats]
MODES = ("wasserstein", "gromov", "fused")


def match(
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    mode: Mode,
    shared: tuple[ArrayLike, ArrayLike] | None = None,
    cost: ArrayLike | None = None,
    metric: PerSide[Metric] = "euclidean",
    positions: PerSide[bool | Literal["auto"]] = "auto",
    balance: float | Literal["auto"] = "auto",
    correct: bool | Literal["auto"] = "auto",
    alpha: float | Literal["auto"] = "auto",
    epsilon: float | Literal["auto"] = "auto",
    weights: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    labels: tuple[ArrayLike | None, ArrayLike] | None = None,
    batches: ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None = None,
    counts: tuple[Any, Any] | None = None,
    quality: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    partitioner: str | Partitioner = "kmeans",
    matcher: str | Matcher = "auto",
    n_clusters: int | Literal["auto"] = "auto",
    leaf_size: int = 1024,
    recursive: bool = True,
    quiet: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Matching:
    """Couple the rows of two arrays by recursive matching.

    Parameters
    ----------
    x, y
        The query's and the reference's coordinates, a row for each cell; with `metric="precomputed"`,
        their square matrices of distances.
    mode
        `"wasserstein"` compares cells across the sides, which must lie in one space. `"gromov"` compares
        only the distances within each side. `"fused"` does both.
    shared
        In fused mode, the two sides' coordinates that are comparable across them.
    cost
        A query by reference matrix, in the sense of a squared distance. It stands for `x` and `y` in
        Wasserstein mode, and for `shared` in fused mode.
    metric
        `"euclidean"`, `"cosine"`, `"correlation"`, or a function from two blocks of rows to the
        distances between them. Outside Wasserstein mode also `"geodesic"`, `"hops"`, `"diffusion"`,
        `"potential"` (or with its gamma, `"potential:0.5"`), `"precomputed"`, and `"auto"`, which tries
        several. A tuple gives each side its own.
    positions
        Whether a side's coordinates are positions in space, whose lengths `metric="auto"` keeps. `"auto"`
        takes up to three dimensions for positions. A tuple gives each side its own.
    balance
        1 is balanced transport, as in the paper; 0 is semi-relaxed, so that reference cells take any mass;
        between them it is unbalanced. `"auto"` lets the query keep its own composition.
    correct
        In Wasserstein mode, whether to remove a batch effect first. `"auto"` does, unless `balance` is 1.
    alpha
        In fused mode, the weight of the Gromov term, from 0 to 1.
    epsilon
        The entropic regularisation, as a share of the mean cost. `"auto"` follows the spacing of the cells.
    weights
        The masses of the query's and the reference's cells. A cell of weight 0 takes no part.
    labels
        Integer codes of the query's and the reference's cells, -1 where unknown. The reference's may
        shape the distances. The query's, which may be None, are anchors: they are matched to their label.
    batches
        Integer codes of the batches that the reference is made of, for the correction. With a
        `(query, reference)` tuple, each of the query's samples gets a correction of its own.
    counts
        For the correction, both sides' counts of the same genes, dense or sparse. A few thousand cells are
        enough: the others may have rows of zeros. In fused mode, the normalised features behind `shared`.
    quality
        For the correction, how surely each barcode of the query and of the reference is a cell, from 0 to 1.
        One under 1 takes no part in any fit. A query cell's agreement is multiplied by it.
    partitioner
        `"kmeans"`, `"voronoi"`, `"hierarchical"`, `"cover"`, or a `scmrec.partition.Partitioner`.
    matcher
        `"sinkhorn"`, `"exact"`, `"sdp"`, or a `scmrec.matchers.Matcher`. `"auto"` is `"sinkhorn"`, but
        `"exact"` for transport with `balance=1` and no `epsilon`.
    n_clusters
        The number of parts at each level: the paper's C.
    leaf_size
        The most query cells that are matched one by one: the paper's T.
    recursive
        False gives the matcher all cells at once, in quadratic memory: the paper's baseline.
    quiet
        Leave reasons for doubt in the result, and do not issue them as warnings.
    n_jobs
        The number of threads; all cores by default. It never changes the result.
    rng
        A seed or a generator.

    Returns
    -------
    The coupling, each query cell's best partner, and the distortion.
    """
    require_choice("mode", mode, MODES)
    require_range("leaf_size", leaf_size, 2, 2**13, integer=True)
    settings = Settings(
        partitioner=_black_box("partitioner", partitioner, PARTITIONERS),
        matcher=_black_box("matcher", matcher, {**MATCHERS, "auto": MATCHERS["sinkhorn"]}),
        sharp_matcher=MATCHERS["exact"] if matcher == "auto" else None,
        n_clusters=_unless_auto("n_clusters", n_clusters, 2, 2**12, integer=True),
        leaf_size=leaf_size,
        balance=_unless_auto("balance", balance, 0, 1),
        alpha=_unless_auto("alpha", alpha, 0, 1),
        epsilon=_unless_auto("epsilon", epsilon, 1e-12, 1e6),
        exact_links=cost is not None,
    )
    if correct not in ("auto", True, False):
        raise ValueError(f'correct={correct!r} is not known. Give True, False or "auto".')
    corrects = settings.balance != 1 if correct == "auto" else bool(correct)
    _refuse_ignored(mode, alpha=settings.alpha, correct=correct, cost=cost)
    generator = as_generator(rng)
    with workers(n_jobs):
        cells = {"shared": shared, "cost": cost, "weights": weights, "labels": labels, "batches": batches}
        pair = read_pair(x, y, mode=mode, metric=metric, positions=positions, rng=generator, **cells)
        pair = with_measurements(pair, counts, quality)
        has_batches = pair.query.batches is not None or pair.reference.batches is not None
        if has_batches and not {"wasserstein": corrects and cost is None, "fused": recursive}.get(mode):
            warn("The batches are not used: only the batch correction and fused mode read them.", UserWarning)
        if not recursive:
            require_direct_fits(len(pair.query), len(pair.reference), mode)
            settings = replace(settings, leaf_size=max(pair.shape))
        matching = run(pair, mode, settings, generator, recursive=recursive, correct=corrects)
    for doubt in () if quiet else matching.doubts:
        warn(doubt)
    return matching


def _refuse_ignored(mode: str, *, alpha: float | None, correct: bool | str, cost: object) -> None:
    if alpha is not None and mode != "fused":
        raise ValueError(
            f'mode="{mode}" would ignore alpha=, which weighs the two terms of mode="fused". Leave it out.'
        )
    if correct != "auto" and mode != "wasserstein":
        raise ValueError(
            f'mode="{mode}" would ignore correct=: only mode="wasserstein" corrects batches. Leave it out.'
        )
    if correct != "auto" and correct and cost is not None:
        raise ValueError("correct=True moves coordinates, which cost= replaces. Leave one of them out.")


def _unless_auto(option: str, value: Any, low: float, high: float, *, integer: bool = False) -> Any:
    if value is None or (isinstance(value, str) and value == "auto"):
        return None
    require_range(option, value, low, high, integer=integer)
    return int(value) if integer else float(value)


def _black_box(option: str, box: str | _Box, named: Mapping[str, _Box]) -> _Box:
    if callable(box):
        return box
    require_choice(option, box, named)
    return named[str(box)]
