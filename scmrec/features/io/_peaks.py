"""Peaks: their names as intervals, and their overlaps."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scmrec._types import Ints
from scmrec.features.io._genomes import plain_chromosomes

# The contig takes all that the last two numbers leave, so it may hold any separator itself.
_INTERVAL = re.compile(r"\s*(\S+)[-:_.](\d[\d,]{0,14})[-:_.](\d[\d,]{0,14})\s*", re.ASCII)


def parse_peaks(names: Iterable[object]) -> pd.DataFrame:
    """The names that spell an interval, such as `chr1:1-2`, `chr1-1-2` or `chr1_1_2`.

    The columns are `chrom`, `start` and `end`, taken as 0-based and half open, and the index is
    the position among `names`. Other names are left out.
    """
    rows = [
        (position, found[1], start, end)
        for position, name in enumerate(list(names))
        if (found := _INTERVAL.fullmatch(str(name)))
        and (start := int(found[2].replace(",", ""))) <= (end := int(found[3].replace(",", "")))
    ]
    positions, chromosomes, starts, ends = zip(*rows, strict=True) if rows else [()] * 4
    return pd.DataFrame(
        {
            "chrom": np.array(chromosomes, object),
            "start": np.array(starts, np.int64),
            "end": np.array(ends, np.int64),
        },
        index=pd.Index(np.array(positions, np.int64), name="position"),
    )


@contextmanager
def bioframe_module() -> Iterator[Any]:
    """bioframe, imported on first use, without the deprecation warnings that pandas gives it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", FutureWarning)
        import bioframe

        yield bioframe


def overlaps(first: pd.DataFrame, second: pd.DataFrame) -> tuple[Ints, Ints]:
    """The index values of every pair of intervals that share a base."""
    if first.empty or second.empty:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    with bioframe_module() as bioframe:
        pairs = bioframe.overlap(
            _bed(first), _bed(second), how="inner", return_input=False, return_index=True
        )
    rows, columns = (pairs[name].to_numpy(np.int64) for name in ("index", "index_"))
    return first.index.to_numpy(np.int64)[rows], second.index.to_numpy(np.int64)[columns]


def incidence(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    """A matrix with a 1 at each of these pairs, however often the pair is listed."""
    matrix = csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
    matrix.data[:] = 1
    return matrix


def link_peaks(query_names: pd.Index, reference_names: pd.Index) -> csr_array:
    """Query peaks by reference peaks: 1 where the two overlap."""
    pairs = overlaps(parse_peaks(query_names), parse_peaks(reference_names))
    return incidence(*pairs, (len(query_names), len(reference_names)))


def _bed(intervals: pd.DataFrame) -> pd.DataFrame:
    start, end = (intervals[name].to_numpy(np.int64) for name in ("start", "end"))
    chrom = pd.Series(plain_chromosomes(intervals["chrom"]), dtype=object)
    return pd.DataFrame({"chrom": chrom, "start": start, "end": end})
