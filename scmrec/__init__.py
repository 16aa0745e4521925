"""Align two single-cell data sets by recursive Gromov-Wasserstein matching, and transfer labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scmrec import datasets, matchers, metrics, partition, pl, pp, tl
    from scmrec._checks import AlignmentWarning
    from scmrec.engine import Matching, match

__version__ = "0.1.0"
__all__ = [
    "AlignmentWarning",
    "Matching",
    "datasets",
    "match",
    "matchers",
    "metrics",
    "partition",
    "pl",
    "pp",
    "tl",
]

_HOMES = {"AlignmentWarning": "_checks", "Matching": "engine", "match": "engine"}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that importing the package costs next to nothing.
    if name in _HOMES:
        return getattr(import_module(f"scmrec.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"scmrec.{name}")
    raise AttributeError(f"module 'scmrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
