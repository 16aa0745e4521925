"""Blocks of rows, compiled kernels, and the one parallel map."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from scmrec._checks import require_range
from scmrec._libraries import can_cache, one_blas_thread
from scmrec._types import Ints

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_Scalar = TypeVar("_Scalar", bound=np.generic)
_Function = TypeVar("_Function", bound=Callable[..., Any])

# A block of this many float32 values stays in a core's cache.
BLOCK_VALUES = 2**18
# Work that ends sooner than this, in seconds, shows no progress bar.
_PATIENCE = 3.0

# Stands for the number of threads inside a map's worker, where a further map starts none.
_IN_A_MAP = 0
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def kernel(function: _Function) -> _Function:
    """Compile a loop with numba: cached on disk if it can be, and free of the GIL for threads to share."""
    from numba import njit

    # No "nnan" or "ninf": the kernels compare against infinity.
    fast = {"reassoc", "contract", "arcp", "nsz"}
    # Nothing calls a kernel from C, and that wrapper would add a tenth to the first call.
    compiler = njit(
        cache=can_cache(function), nogil=True, fastmath=fast, error_model="numpy", no_cfunc_wrapper=True
    )
    return cast(_Function, compiler(function))


def row_blocks(n_rows: int, row_width: int, block_values: int = BLOCK_VALUES) -> list[slice]:
    """Slices of rows that hold about `block_values` values each, whatever the number of threads."""
    step = max(1, block_values // max(1, row_width))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def sample_rows(n_rows: int, at_most: int, rng: np.random.Generator) -> Ints:
    """All rows if there are `at_most`, else that many drawn evenly; sorted."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, at_most, replace=False, shuffle=False))


@contextmanager
def workers(n_jobs: int | None) -> Iterator[None]:
    """Give `parallel_map` this many threads. None or -1 is every core, or what an outer call chose.

    As in joblib, -2 is all cores but one, and so on. BLAS keeps to one thread meanwhile, so that no
    result depends on `n_jobs`.
    """
    outer = _threads.get()
    if n_jobs is None or n_jobs == -1:
        n_jobs = outer or _cores()
    elif isinstance(n_jobs, Integral) and n_jobs < 0:
        n_jobs = max(1, _cores() + 1 + int(n_jobs))
    require_range("n_jobs", n_jobs, 1, integer=True)
    with ExitStack() as stack:
        if outer is None:
            stack.enter_context(one_blas_thread)
        if outer != _IN_A_MAP:
            stack.callback(_threads.reset, _threads.set(n_jobs))
        yield


def parallel_map(
    function: Callable[[_In], _Out],
    items: Iterable[_In],
    *,
    remote: bool = False,
    progress: str | None = None,
    total: int | None = None,
) -> Iterator[_Out]:
    """Yield `function(item)` in order, computed by the threads of the enclosing `workers`.

    Items are drawn only a few ahead of the results, so a generator of large blocks takes bounded
    memory. With `remote`, an active Dask client's workers do the work: `function` and the items are
    then pickled, so they must hold no more data than they need, and nothing may be changed in place.
    `progress` titles a bar of `total` steps that appears when the work is long.
    """
    if total is None and isinstance(items, list | range | tuple):
        total = len(items)
    results = _results(function, iter(items), _dask_client() if remote else None)
    if progress is None or _threads.get() == _IN_A_MAP:
        return results
    from tqdm import tqdm

    return iter(tqdm(results, desc=progress, total=total, delay=_PATIENCE, mininterval=1, leave=False))


def map_rows(function: Callable[[slice], NDArray[_Scalar]], n_rows: int, row_width: int) -> NDArray[_Scalar]:
    """Stack `function(rows)` over all blocks of rows, in parallel and without a second copy."""
    first, *others = row_blocks(n_rows, row_width, 4 * BLOCK_VALUES) or [slice(0, 0)]
    head = function(first)
    if not others:
        return head
    stacked = np.empty((n_rows, *head.shape[1:]), head.dtype)
    stacked[first] = head
    deque(parallel_map(lambda rows: stacked.__setitem__(rows, function(rows)), others), maxlen=0)
    return stacked


def _results(function: Callable[[_In], _Out], items: Iterator[_In], client: Any) -> Iterator[_Out]:
    ahead = list(islice(items, 2))
    items = chain(ahead, items)
    n_threads = _threads.get() or 1
    if client is not None:
        width = max(1, sum(client.nthreads().values()))
        # As a task of its own the function is sent once, and is sent anew if its worker dies.
        sent = _submit(client, partial(_identity, function))
        yield from _in_order(lambda item: _submit(client, partial(_run_remotely, item), sent), items, width)
    elif n_threads == 1 or len(ahead) < 2:
        del ahead
        yield from map(function, items)
    else:
        del ahead
        with ThreadPoolExecutor(n_threads, initializer=_threads.set, initargs=(_IN_A_MAP,)) as pool:
            yield from _in_order(lambda item: pool.submit(function, item), items, n_threads)


def _in_order(submit: Callable[[_In], Any], items: Iterator[_In], width: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > 2 * width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _dask_client() -> Any:
    if "distributed" not in sys.modules or _threads.get() == _IN_A_MAP:
        return None
    with suppress(ValueError):
        # A task that waited for tasks of its own would hold the thread that they need.
        sys.modules["distributed"].get_worker()
        return None
    with suppress(ValueError):
        return sys.modules["distributed"].default_client()
    return None


def _submit(client: Any, task: Callable[..., Any], *arguments: Any) -> Any:
    import dask

    # Blocks travel inside their tasks on purpose: scattered data is lost with its worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "4GB"}):
        return client.submit(task, *arguments, pure=False)


def _identity(value: _In) -> _In:
    return value


def _run_remotely(item: _In, function: Callable[[_In], _Out]) -> _Out:
    _threads.set(_IN_A_MAP)
    return function(item)


@cache
def _cores() -> int:
    """The cores that this process may use, within a container's quota too."""
    from joblib import cpu_count

    return int(cpu_count())
