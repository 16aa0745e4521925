"""How to switch each mechanism off, by replacing a constant or a function of the package."""

import ast
from contextlib import ExitStack, contextmanager
from unittest import mock

#: For each mechanism, what takes the place of some names under `scmrec`.
SWITCHES = {}


@contextmanager
def changed(off, settings):
    """The package without the mechanisms `off`, and with `settings` such as "transfer._novelty._LONE=9"."""
    changes = {name: value for mechanism in off for name, value in SWITCHES[mechanism].items()}
    changes |= {name: ast.literal_eval(value) for name, value in (each.split("=") for each in settings)}
    with ExitStack() as stack:
        for name, value in changes.items():
            stack.enter_context(mock.patch(f"scmrec.{name}", value))
        yield
