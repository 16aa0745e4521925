"""What a matcher is given, and what it must be."""

from dataclasses import dataclass, fields, replace
from typing import Protocol

import numpy as np

from scmrec._types import Floats


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A small transport problem between `n` query and `m` reference points.

    The best plan `P` minimises

    `(1 - alpha) * sum_ij cost[i, j] P[i, j] + alpha * sum_ijkl (dx[i, k] - dy[j, l])^2 P[i, j] P[k, l]`.

    `alpha` is 0 where there is only a cost, and 1 where there are only distances. A matcher whose
    `batched` attribute is true gets a stack of problems: every array then has one more leading
    axis, and points of mass 0 pad the smaller ones.
    """

    #: The query's masses, `(n,)`, summing to 1: the plan's row sums.
    a: Floats
    #: The reference's masses, `(m,)`, summing to 1: the plan's column sums if `balance` is 1.
    b: Floats
    #: The cost across the sides, `(n, m)`.
    cost: Floats | None = None
    #: Distances within the query, `(n, n)`.
    dx: Floats | None = None
    #: Distances within the reference, `(m, m)`.
    dy: Floats | None = None
    #: The weight of the Gromov term.
    alpha: float = 0.0
    #: How firmly columns keep to `b`, from 0 (free; `b` is only a prior) to 1.
    balance: float = 1.0
    #: The entropic regularisation, in the units of the cost or of squared distances.
    epsilon: float = 0.01
    #: A plan to start from, `(n, m)`.
    start: Floats | None = None
    #: The most linearisations of the Gromov term that are worth their time.
    steps: int = 15
    #: The most Sinkhorn iterations for one linear problem that are worth their time.
    sweeps: int = 100

    @property
    def arrays(self) -> dict[str, Floats]:
        """The fields that hold an array, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def stacked(self) -> "Problem":
        """This single problem as a stack of one."""
        return replace(self, **{name: value[None] for name, value in self.arrays.items()})  # type: ignore[arg-type]

    def member(self, index: int) -> "Problem":
        """One problem of a stack, without its padding."""
        rows, columns = np.flatnonzero(self.a[index]), np.flatnonzero(self.b[index])
        axes = {"a": (rows,), "b": (columns,), "dx": (rows, rows), "dy": (columns, columns)}
        cut = {
            name: value[index][np.ix_(*axes.get(name, (rows, columns)))]
            for name, value in self.arrays.items()
        }
        return replace(self, **cut)


class Matcher(Protocol):
    """The paper's second black box: any callable from a `Problem` to a plan of shape `(n, m)`.

    It may also have the attributes of `Limits`, which otherwise take their defaults.
    """

    def __call__(self, problem: Problem, /) -> Floats: ...


@dataclass(frozen=True)
class Limits:
    """What a matcher declares of the problems that it takes."""

    #: Whether it asks for stacks of problems.
    batched: bool = False
    #: The most points a side in a problem with a Gromov term. A matcher that has such a limit is taken
    #: to be slow, and is given one problem where others get many starts.
    max_points: int | None = None
    #: Whether its plan at balance 0 is `b[j] * exp(-cost[i, j] / epsilon)`, scaled row by row. The descent
    #: then gives it only each row's heaviest entries, as a cost that holds `b`, and no plan is dense.
    entropic: bool = False

    @classmethod
    def of(cls, matcher: Matcher) -> "Limits":
        """The matcher's own attributes, or the defaults."""
        return cls(
            **{each.name: getattr(matcher, each.name) for each in fields(cls) if hasattr(matcher, each.name)}
        )
