"""The seam between a mode's top level and the descent that all modes share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from scmrec._types import Floats, Ints
from scmrec.geometry import Geometry


@dataclass(frozen=True)
class GroupCost:
    """A further cost of matching query cell `i` to reference cell `j`: `table[rows[i], groups[j]]`, in nats.

    The last row and the last column, which -1 names, are 0.
    """

    table: Floats
    rows: Ints
    groups: Ints


@dataclass(frozen=True)
class Alternatives:
    """Several places for one query cell: the cell that each stands for, ascending, and its share of it."""

    cells: Ints
    shares: Floats


@dataclass(frozen=True)
class JointEmbedding:
    """Both sides in one space, where what is left to do is transport at squared distance."""

    #: The query's float32 coordinates.
    x: Floats
    #: The reference's, in the same space.
    y: Floats
    #: Where a cell's place is in doubt, `x` has a row for each alternative, and the coupling is a posterior.
    alternatives: Alternatives | None = None
    #: The balance that `balance="auto"` stands for here.
    balance: float = 0.0
    #: The entropic regularisation, in squared distance. None derives it from the cells' spacing.
    bandwidth: float | None = None
    #: Positive factors on the reference cells' masses, where the balance is under 1.
    prior: Floats | None = None
    #: The most reference cells that one query cell is spread over; at most 30.
    max_partners: int = 16
    #: The true cost between given rows and columns, where `x` and `y` only approximate it.
    cost: Callable[[Ints, Ints], Floats] | None = None
    #: What the cells' own genes say of each group of the reference.
    group_cost: GroupCost | None = None
    #: The joint space to show to users, where it differs from `x` and `y`.
    shown: tuple[Floats, Floats] | None = None
    #: The geometries that the Gromov term compared; None in Wasserstein mode.
    geometries: tuple[Geometry, Geometry] | None = None
    #: From 0 to 1, how far other good solutions agree with this one.
    stability: float = 1.0
    #: The same for each query cell. It scales the confidence of every label.
    agreement: Floats | None = None
    #: What was chosen and measured on the way, for the user to read.
    notes: Mapping[str, str | float] = field(default_factory=dict)
    #: Reasons to doubt the result, each of which becomes a warning.
    doubts: tuple[str, ...] = ()
