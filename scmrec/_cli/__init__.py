"""The `scmrec` command. Nothing heavy is imported until the arguments have been read.

A subcommand is a module in `_COMMANDS` with `declare(commands)`, which adds its parser and returns it, and
`run(options)`, which imports what it needs and does the work.
"""

import os
import signal
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Sequence
from io import TextIOWrapper

import scmrec
from scmrec._cli import _align, _demo, _integrate, _reference, _register
from scmrec._cli._files import WriteError
from scmrec._cli._options import in_flags
from scmrec._libraries import somewhere_to_cache

_COMMANDS = (_align, _reference, _integrate, _register, _demo)
# What the package raises for bad input. Anything else is a bug, and keeps its traceback.
_REFUSALS = (ValueError, KeyError, TypeError, OSError, MemoryError, ImportError)
_DOUBTED = 3


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A scheduler's stop unwinds as Ctrl-C does, so that no partial file stays behind.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(), somewhere_to_cache():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            strict = getattr(options, "strict", False)
            warnings.simplefilter("error" if strict else "default", scmrec.AlignmentWarning)
            options.run(options)
    except scmrec.AlignmentWarning as doubt:
        _say("error", f"{doubt} Nothing was written, because of --strict.")
        return _DOUBTED
    except _REFUSALS as error:
        _say("error", error.args[0] if isinstance(error, KeyError) else str(error) or repr(error))
        if isinstance(error, WriteError) and arguments is None:
            # HDF5 crashes in its exit handler over a file that it could not close.
            os._exit(1)
        return 1
    except KeyboardInterrupt:
        _say("error", "Interrupted.")
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, handler)
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="scmrec", description="Align two single-cell data sets, and transfer labels."
    )
    parser.add_argument("--version", action="version", version=f"scmrec {scmrec.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for command in _COMMANDS:
        own = command.declare(commands)
        own.set_defaults(run=command.run, parser=own)
    return parser


def _say(kind: str, message: object) -> None:
    print(f"scmrec: {kind}: {in_flags(str(message))}", file=sys.stderr, flush=True)
