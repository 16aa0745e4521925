"""What the numerical libraries keep for the whole process: BLAS's threads and numba's cache."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any


class _OneBlasThread:
    """The setting is the process's, so of overlapping calls the first sets it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._calls, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._limit.enter_context(_blas().limit(limits=1, user_api="blas"))
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._limit.close()


one_blas_thread = _OneBlasThread()


def can_cache(function: Callable[..., Any]) -> bool:
    """Whether numba finds a folder in which it may keep this function's compiled code."""
    from numba import njit

    try:
        njit(cache=True)(function)
    except RuntimeError:
        return False
    return True


@contextmanager
def somewhere_to_cache() -> Iterator[None]:
    """Lend numba a temporary folder if it has none: scanpy and UMAP cannot be imported without one."""
    from numba import config

    with ExitStack() as stack:
        if not can_cache(can_cache):
            stack.callback(setattr, config, "CACHE_DIR", config.CACHE_DIR)
            config.CACHE_DIR = stack.enter_context(TemporaryDirectory(prefix="scmrec-"))
        yield


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
