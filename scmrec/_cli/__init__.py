"""The `scmrec` command. Nothing heavy is imported until the arguments have been read."""

import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from scmrec._cli._parser import build_parser, in_flags

# What the package raises for bad input. Anything else is a bug, and keeps its traceback.
_REFUSALS = (ValueError, KeyError, TypeError, OSError, MemoryError, ImportError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = build_parser().parse_args(arguments)
    # A scheduler's stop unwinds as Ctrl-C does, so that no partial file stays behind.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        commands = import_module("scmrec._cli._commands")

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            getattr(commands, options.command)(options)
    except _REFUSALS as error:
        _report("error", error.args[0] if isinstance(error, KeyError) else str(error) or repr(error))
        return 1
    except KeyboardInterrupt:
        _report("error", "Interrupted.")
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, handler)
    return 0


def _report(kind: str, message: object) -> None:
    print(f"scmrec: {kind}: {in_flags(str(message))}", file=sys.stderr)
