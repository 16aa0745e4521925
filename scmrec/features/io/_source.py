"""A matrix of cells, in memory or not, read as blocks of rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from scmrec._blocks import parallel_map, row_blocks, sample_rows
from scmrec._checks import require_memory
from scmrec._types import Floats, Ints
from scmrec.features.io._lazy import compute, is_lazy, lazy_rows
from scmrec.features.io._sparse import Block, take_columns

# Stored values in a block: few enough to stay in cache, or, from a file, enough to hide the cost of a read.
_MEMORY_VALUES, _FILE_VALUES = 2**19, 2**21
# Rows that are read to learn how the matrix is stored.
_PROBE_ROWS = 32
# A type at 0.1% has 20 cells in a full sample. Deep data say more per cell, so their
# sample is halved until it holds no more values than this (about 320 MB).
_SAMPLE_ROWS = 20_000
_SAMPLE_VALUES = 40_000_000


@dataclass(frozen=True)
class _Decoder:
    """Turns rows, however stored, into a `Block`. It holds no data, so it is cheap to send."""

    where: str
    columns: Ints | None = None
    dtype: type = np.float32
    has_repeats: bool = False
    #: Whether the rows are those of a `Block` already.
    is_decoded: bool = False

    def __call__(self, stored: Any, *, copy: bool = True) -> Block:
        block = _csr(compute(stored), self.dtype, copy=copy)
        if self.is_decoded:
            return block
        if self.has_repeats:
            block.sum_duplicates()
        if self.columns is not None:
            block = take_columns(block, self.columns)
        lowest, highest = block.data.min(initial=1), block.data.max(initial=1)
        if not np.isfinite([lowest, highest]).all():
            raise ValueError(
                f"{self.where} holds NaN or infinite values. Remove those cells or features, "
                "fill them in, or name a clean layer with layer=."
            )
        if lowest <= 0:
            block.eliminate_zeros()
        return block


@dataclass(frozen=True)
class Source:
    """The rows of a dense, sparse, backed, zarr or Dask matrix. Make one with `open_source`."""

    matrix: Any
    decode: _Decoder
    values_per_row: int

    @property
    def shape(self) -> tuple[int, int]:
        n_rows, n_columns = self.matrix.shape
        return n_rows, n_columns if self.decode.columns is None else len(self.decode.columns)

    def precise(self) -> "Source":
        """The same source, but float64 input stays float64."""
        dtype = np.result_type(self.matrix.dtype, np.float32).type
        return replace(self, decode=replace(self.decode, dtype=dtype))

    def loaded(self, block: Block) -> "Source":
        """The same source, given the block of all its rows."""
        return replace(
            self, matrix=block, decode=_Decoder(self.decode.where, dtype=self.decode.dtype, is_decoded=True)
        )

    def sample(self, rng: np.random.Generator) -> Ints:
        """The sorted numbers of the rows to fit on."""
        size = _SAMPLE_ROWS
        while size * self.values_per_row > _SAMPLE_VALUES and size > _PROBE_ROWS:
            size //= 2
        return sample_rows(self.shape[0], size, rng)

    def take(self, rows: Ints) -> Block:
        """One block of the given rows, which are sorted and distinct."""
        if len(rows) == self.shape[0] and hasattr(self.matrix, "format"):
            return self.decode(self._read(slice(0, len(rows))))
        if sparse.issparse(self.matrix) and self.matrix.dtype == self.decode.dtype:
            return self.decode(self.matrix[rows], copy=False)
        cuts = np.searchsorted(rows, [span.start for span in self._spans()[1:]])
        groups = [group for group in np.split(rows, cuts) if len(group)]
        return sparse.vstack(list(parallel_map(self.decode, map(self._read, groups), remote=True)), "csr")

    def map(self, function: Callable[[Block], Floats], progress: str | None = None) -> Floats:
        """Stack `function(block)` over all rows. It may run in another process, so it must pickle."""
        spans = self._spans()
        task = partial(_apply, function, self.decode)
        results = parallel_map(task, map(self._read, spans), remote=True, progress=progress, total=len(spans))
        return _stack(results, self.shape[0])

    def _spans(self) -> list[slice]:
        n_rows, n_columns = self.matrix.shape
        if is_lazy(self.matrix):
            return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.matrix.chunks[0]]).tolist())]
        width = self.values_per_row if hasattr(self.matrix, "format") else n_columns
        # Whole chunks of a dense file, so that none is unpacked twice.
        chunk = (getattr(self.matrix, "chunks", None) or (1,))[0]
        in_memory = sparse.issparse(self.matrix) or isinstance(self.matrix, np.ndarray)
        values = _MEMORY_VALUES if in_memory else _FILE_VALUES
        return row_blocks(n_rows, 1, chunk * max(1, values // (chunk * width)))

    def _read(self, rows: slice | Ints) -> Any:
        """Files are read here, by one thread; a Dask array stays lazy, for a worker to read."""
        matrix = self.matrix
        if is_lazy(matrix):
            return lazy_rows(matrix, rows)
        if sparse.issparse(matrix) and isinstance(rows, slice):
            starts = matrix.indptr[rows.start : rows.stop + 1]
            stored = slice(starts[0], starts[-1])
            return matrix.data[stored], matrix.indices[stored], starts - starts[0], matrix.shape[1]
        return matrix[rows]


def open_source(matrix: Any, where: str, columns: Ints | None = None) -> Source:
    """Wrap the matrix that errors will call `where`, cut to `columns`."""
    if np.dtype(matrix.dtype).kind not in "biuf":
        raise TypeError(f"{where} holds {matrix.dtype}, not numbers. Convert it with .astype('float32').")
    source = Source(_by_rows(matrix, where), _Decoder(where), 1)
    head = source.decode(source._read(slice(0, min(_PROBE_ROWS, matrix.shape[0]))))
    n_stored = head.nnz
    head.sum_duplicates()
    decode = _Decoder(where, columns, has_repeats=head.nnz < n_stored)
    return Source(source.matrix, decode, max(1, head.nnz // head.shape[0]))


def _by_rows(matrix: Any, where: str) -> Any:
    """The matrix in a form whose rows can be read without a pass over all of it."""
    if is_lazy(matrix) and len(matrix.chunks[0]) == 1:
        matrix = compute(lazy_rows(matrix, slice(None)))
    if getattr(matrix, "format", None) == "csc" and hasattr(matrix, "to_memory"):
        cure = "Save it as CSR, which is read in blocks."
        require_memory(16 * matrix.group["data"].shape[0], f"Reading {where}, stored by columns,", cure)
        matrix = matrix.to_memory()
    return matrix.tocsr() if sparse.issparse(matrix) else matrix


def _csr(stored: Any, dtype: type, *, copy: bool) -> Block:
    if sparse.issparse(stored):
        rows = stored.tocsr()
        stored = rows.data, rows.indices, rows.indptr, rows.shape[1]
    if isinstance(stored, tuple):
        data, indices, starts, n_columns = stored
    else:
        # Several times faster than SciPy's conversion, which goes through COO.
        dense = np.ascontiguousarray(stored)
        n_columns = dense.shape[1]
        places = np.flatnonzero(dense != 0)
        starts = np.searchsorted(places, np.arange(len(dense) + 1) * n_columns)
        data, indices = dense.ravel()[places], places % n_columns
    index = np.int32 if len(data) < 2**31 else np.int64
    with np.errstate(over="ignore"):
        parts = data.astype(dtype, copy=copy), indices.astype(index, copy=copy), starts.astype(index)
    return sparse.csr_array(parts, shape=(len(starts) - 1, n_columns))


def _apply(function: Callable[[Block], Floats], decode: _Decoder, stored: Any) -> Floats:
    return function(decode(stored))


def _stack(parts: Iterator[Floats], n_rows: int) -> Floats:
    first = next(parts)
    stacked = np.empty((n_rows, *first.shape[1:]), first.dtype)
    stacked[: len(first)], start = first, len(first)
    for part in parts:
        stacked[start : start + len(part)] = part
        start += len(part)
    return stacked
