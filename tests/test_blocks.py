import threading

import numpy as np
import pytest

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


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "all"])
def test_a_senseless_number_of_jobs_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"), workers(n_jobs):
        pass
