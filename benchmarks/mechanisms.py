"""How to switch each mechanism off, by replacing a constant or a function of the package."""

import ast
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest import mock

from scmrec.matchers import solve


def without_gromov_term(matcher, problem):
    return solve(
        matcher, replace(problem, dx=None, dy=None, alpha=0, cost=(1 - problem.alpha) * problem.cost)
    )


#: For each mechanism, what takes the place of some names under `scmrec`.
SWITCHES = {
    "recursion": {"recursion._task.Rules.is_leaf": lambda *_: True},
    "fused-gromov-term": {"models.fused._plan.solve": without_gromov_term},
    "fused-marginal": {"models.fused._plan._BALANCE": 0},
    "gromov-starts": {"models.gromov._search._STARTS": 1, "models.gromov._trials._GIVEN_TRIALS": 1},
    "gromov-evened-masses": {"models.gromov._trials.evened": lambda *_: []},
}


@contextmanager
def changed(off, settings):
    """The package without the mechanisms `off`, and with `settings` such as "transfer._novelty._LONE=9"."""
    changes = {name: value for mechanism in off for name, value in SWITCHES[mechanism].items()}
    changes |= {name: ast.literal_eval(value) for name, value in (each.split("=") for each in settings)}
    with ExitStack() as stack:
        for name, value in changes.items():
            stack.enter_context(mock.patch(f"scmrec.{name}", value))
        yield
