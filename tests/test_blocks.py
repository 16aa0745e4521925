import contextvars
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from scmrec import _blocks
from scmrec._blocks import map_rows, parallel_map, row_blocks, workers


@pytest.mark.parametrize("n_rows", [0, 1, 7, 1000])
def test_blocks_cover_each_row_once(n_rows):
    rows = [row for block in row_blocks(n_rows, 10, 64) for row in range(n_rows)[block]]
    assert rows == list(range(n_rows))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_map_keeps_order_and_draws_few_items_ahead(n_jobs):
    drawn = []

    def items():
        for item in range(100):
            drawn.append(item)
            yield item

    with workers(n_jobs):
        for index, result in enumerate(parallel_map(lambda item: item * item, items())):
            assert result == index * index
            assert len(drawn) <= index + 2 * n_jobs + 2
    assert len(drawn) == 100


def test_map_uses_the_threads_it_is_given():
    both_here = threading.Barrier(2, timeout=30)
    with workers(2):
        assert sorted(parallel_map(lambda _: both_here.wait(), range(2))) == [0, 1]


def test_a_map_inside_a_map_starts_no_more_threads():
    def inner(_):
        with workers(None):
            return set(parallel_map(lambda _: threading.get_ident(), range(8))) == {threading.get_ident()}

    with workers(2):
        assert all(parallel_map(inner, range(4)))


def test_an_error_in_a_thread_reaches_the_caller():
    with workers(2), pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda item: 1 / item, range(-5, 5)))


def test_map_rows_stacks_the_blocks():
    values = np.arange(50.0).reshape(25, 2)
    with workers(2):
        np.testing.assert_array_equal(map_rows(lambda rows: -values[rows], 25, 2**18), -values)


@pytest.mark.parametrize("n_jobs", [0, -1.5, 1.5, "all"])
def test_a_senseless_number_of_jobs_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"), workers(n_jobs):
        pass


@pytest.mark.parametrize(("n_jobs", "threads"), [(-1, 4), (-2, 3), (-9, 1)])
def test_negative_jobs_count_back_from_all_cores(n_jobs, threads, monkeypatch):
    monkeypatch.setattr(_blocks, "_cores", lambda: 4)
    all_here = threading.Barrier(threads, timeout=30)
    with workers(n_jobs):
        used = parallel_map(lambda _: (all_here.wait(), threading.get_ident())[1], range(12))
        assert len(set(used)) == threads


def test_overlapping_calls_leave_blas_as_they_found_it():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with workers(1):
        pass
    # A context of its own stands for each thread, so that the order of the steps is fixed.
    (first, one), (second, other) = ((workers(1), contextvars.Context()) for _ in range(2))
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        one.run(first.__enter__)
        other.run(second.__enter__)
        one.run(first.__exit__, None, None, None)
        assert blas_threads() <= {1}
        other.run(second.__exit__, None, None, None)
        assert blas_threads() == before


def test_a_kernel_compiles_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    assert _blocks.kernel(lambda number: number + 1)(1) == 2
