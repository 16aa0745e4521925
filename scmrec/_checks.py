"""Refusals and warnings that name the cause and the cure."""

import os
import sys
import warnings
from collections.abc import Collection, Hashable, Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import TypeVar

import numpy as np

from scmrec._memory import memory_limit
from scmrec._types import PerSide, Seed

_T = TypeVar("_T")


class AlignmentWarning(UserWarning):
    """The call went through, but its result should be doubted."""


def warn(message: str, category: type[Warning] = AlignmentWarning) -> None:
    """Issue a warning that points at the caller's line, outside this package."""
    package, frame, level = str(Path(__file__).parent) + os.sep, sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def suggest(wanted: object, known: Iterable[object]) -> str:
    """A sentence that offers the known name nearest to `wanted`, or else lists the first few."""
    names = {str(name).casefold(): name for name in known}
    if near := get_close_matches(str(wanted).casefold(), names, n=1):
        return f"Did you mean {names[near[0]]!r}?"
    listed = ", ".join(repr(name) for name in list(names.values())[:12])
    return f"Choose from {listed}{', ...' if len(names) > 12 else '.'}" if names else "There are none."


def require_key(key: object, keys: Collection[object], where: str, cure: str = "") -> None:
    """Refuse a key that is not in `where`, such as `"reference.obs"`."""
    if not isinstance(key, Hashable):
        raise TypeError(
            f"A {type(key).__name__} is no key of {where}. Store values there, and give their name."
        )
    if key not in keys:
        raise KeyError(f"{key!r} is not in {where}. {suggest(key, keys)} {cure}".rstrip())


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of an option's names."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{option}={value!r} is not known. {suggest(value, choices)}")


def require_range(
    option: str, value: object, low: float, high: float = float("inf"), *, integer: bool = False
) -> None:
    """Refuse anything but a finite number from `low` to `high`, both included."""
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value != float("inf")):  # type: ignore[operator]
        span = f"of at least {low:g}" if high == float("inf") else f"from {low:g} to {high:g}"
        kind = "a whole number" if integer else "a number"
        raise ValueError(f"{option}={value!r} is out of range: give {kind} {span}.")


def require_memory(n_bytes: float, request: str, cure: str) -> None:
    """Refuse at once a request that would take more than half of the memory that this process may use."""
    total = memory_limit()
    if n_bytes > total / 2:
        raise MemoryError(
            f"{request} needs {n_bytes / 1e9:,.1f} GB, and the limit is {total / 2e9:,.1f} GB "
            f"(half of the memory that this process may use). {cure}"
        )


def per_side(option: str, value: PerSide[_T]) -> tuple[_T, _T]:
    """The query's and the reference's value of an option that takes one value or a tuple."""
    if isinstance(value, list) and not all(isinstance(item, Real) for item in value):
        raise TypeError(f"{option} takes one value or a (query, reference) tuple, not a list.")
    if not isinstance(value, tuple):
        return value, value
    if len(value) != 2:
        raise ValueError(f"{option} takes one value or a (query, reference) tuple, not {len(value)} values.")
    return value[0], value[1]


def as_generator(rng: Seed) -> np.random.Generator:
    """The generator for a user's `rng`. It can spawn others, which one around a `RandomState` cannot."""
    if isinstance(rng, np.random.RandomState):
        return np.random.default_rng(rng.randint(2**63, dtype=np.int64))
    try:
        made = np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng={rng!r} is no seed: give a whole number from 0 up, or a Generator.") from None
    can_spawn = isinstance(made.bit_generator.seed_seq, np.random.SeedSequence)
    return made if can_spawn else np.random.default_rng(made.integers(2**63))
