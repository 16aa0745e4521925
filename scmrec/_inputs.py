"""What the engine works on, once the caller's arguments have been checked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scmrec._types import Bools, Floats, Ints
from scmrec.matchers import Limits, Matcher
from scmrec.partition import Partitioner


@dataclass(frozen=True)
class Side:
    """The query's or the reference's usable cells. The arrays may be the user's own: never write to them."""

    #: Finite float32 coordinates, or the distance matrix if `metric` is "precomputed".
    values: Floats
    #: Positive float64 masses that sum to 1.
    weights: Floats
    #: A metric's name, or a function from two blocks of rows to the distances between them.
    metric: str | Callable[[Floats, Floats], Floats] = "euclidean"
    #: In fused mode, float32 coordinates that are comparable across the sides.
    shared: Floats | None = None
    #: Label codes, common to both sides, -1 where unknown. On the query these are the anchors.
    labels: Ints | None = None
    #: Codes of the batches that the side is made of.
    batches: Ints | None = None
    #: Whether `values` are positions in space, and not measurements.
    positions: bool = False
    #: Sparse counts of the genes that both sides measure. Cells outside a sample have empty rows.
    counts: Any = None
    #: From 0 to 1, how surely each barcode is a cell; None if all are.
    quality: Floats | None = None

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_cell(self) -> Bools:
        """The barcodes that fits may use."""
        return np.ones(len(self), bool) if self.quality is None else self.quality == self.quality.max()

    def take(self, rows: Ints) -> "Side":
        """Some cells of a side that has coordinates, as one batch."""
        fields = {name: getattr(self, name) for name in ("values", "shared", "labels", "counts", "quality")}
        taken = {name: value[rows] for name, value in fields.items() if value is not None}
        return replace(self, **taken, weights=self.weights[rows] / self.weights[rows].sum(), batches=None)

    def batch_rows(self) -> list[Ints]:
        """The rows of each batch, the largest first. A side without batches is one."""
        if self.batches is None:
            return [np.arange(len(self))]
        order = np.argsort(self.batches, kind="stable")
        return sorted(
            np.split(order, np.flatnonzero(np.diff(self.batches[order])) + 1), key=len, reverse=True
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The black boxes and the options of one run. None leaves the choice to the step that needs it."""

    partitioner: Partitioner
    matcher: Matcher
    #: What takes the place of `matcher` in a balanced descent for which no epsilon is asked.
    sharp_matcher: Matcher | None = None
    n_clusters: int | None = None
    leaf_size: int = 1024
    balance: float | None = None
    alpha: float | None = None
    epsilon: float | None = None
    #: Whether the shared coordinates stand for a given cost, so that they hold only as they are.
    exact_links: bool = False

    @property
    def limits(self) -> Limits:
        """What the matcher takes."""
        return Limits.of(self.matcher)

    def balance_or(self, default: float) -> float:
        """The user's balance, or else what `"auto"` stands for at this step."""
        return default if self.balance is None else self.balance
