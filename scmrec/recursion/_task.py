"""A sub-problem of the descent, and what all of them have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from scmrec._types import Floats, Ints
from scmrec.matchers import Limits, Matcher
from scmrec.partition import Partitioner


@dataclass(frozen=True)
class Cells:
    """Some cells of one side, with the mass that they bring to a sub-problem."""

    #: Their rows in the whole side, ascending.
    ids: Ints
    points: Floats
    masses: Floats
    labels: Ints | None = None
    #: The rows, or the columns, of `Rules.group_cost` that apply to them.
    tags: Ints | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Ints, masses: Floats | None = None) -> "Cells":
        """A copy of these rows, with their own masses or with others."""
        return Cells(
            self.ids[rows],
            self.points.take(rows, axis=0),
            self.masses[rows] if masses is None else masses,
            None if self.labels is None else self.labels[rows],
            None if self.tags is None else self.tags[rows],
        )


@dataclass(frozen=True)
class Task:
    """Query cells, and the reference cells that they may be matched to."""

    query: Cells
    reference: Cells


@dataclass(frozen=True)
class Child:
    """A task inside another, by row numbers alone, so that its points are copied only when it is due."""

    rows: Ints
    columns: Ints
    #: The mass of each column that belongs to this child.
    masses: Floats

    @property
    def area(self) -> int:
        return len(self.rows) * len(self.columns)

    def of(self, parent: Task) -> Task:
        return Task(parent.query.take(self.rows), parent.reference.take(self.columns, self.masses))


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How every node and leaf of one descent is solved."""

    partitioner: Partitioner
    matcher: Matcher
    n_clusters: int | None
    leaf_size: int
    balance: float
    #: The leaves' epsilon in squared distance; None makes it a share of each leaf's own cost.
    bandwidth: float | None
    #: The fewest reference cells that a query cell chooses from, when it is free to choose.
    reach: int
    max_partners: int
    cost: Callable[[Ints, Ints], Floats] | None
    #: A further cost between tagged cells, in multiples of the entropic regularisation.
    group_cost: Floats | None

    @cached_property
    def selects_first(self) -> bool:
        """Whether each row's heaviest entries are known from the cost, before the matcher is called."""
        return self.balance == 0 and Limits.of(self.matcher).entropic

    def is_leaf(self, n_rows: int, n_columns: int) -> bool:
        """Whether the matcher gets this many query and reference cells as they are."""
        area = self.leaf_size * 2 * max(self.leaf_size, self.reach)
        return n_rows == 1 or (n_rows <= self.leaf_size and n_rows * n_columns <= area)
