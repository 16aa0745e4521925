"""Sparse counts drawn from expression profiles, in time and memory linear in the counts."""

import numpy as np
from scipy.sparse import csr_matrix

from scmrec._blocks import BLOCK_VALUES, parallel_map, row_blocks
from scmrec._checks import require_memory
from scmrec._types import Floats, Ints

# The spread of the logarithm of the cells' depths.
_DEPTH_SPREAD = 0.4
# A profile is rounded to a table with this many slots for each feature, and at least `_FEWEST_SLOTS`.
_SLOTS_A_FEATURE = 4
_FEWEST_SLOTS = 2**16


def draw_counts(log_rates: Floats, types: Ints, depth: float, rng: np.random.Generator) -> csr_matrix:
    """Each cell draws about `depth` counts from its own blend of its type's states.

    `log_rates` is `(types, states, features)`.
    """
    _, n_states, n_features = log_rates.shape
    n_cells = len(types)
    request = f"Simulating {n_cells:,} cells of {depth:,g} counts"
    require_memory(8.0 * n_cells * min(depth, n_features), request, "Lower depth or the number of cells.")
    depths = np.ceil(depth * rng.lognormal(-(_DEPTH_SPREAD**2) / 2, _DEPTH_SPREAD, n_cells)).astype(np.int64)
    by_state = rng.multinomial(depths, rng.dirichlet(np.ones(n_states), n_cells))
    tables = np.stack([_table(rates) for rates in log_rates.reshape(-1, n_features)])
    profiles = types[:, None] * n_states + np.arange(n_states)

    def block(task: tuple[slice, np.random.Generator]) -> tuple[Ints, Ints, Ints]:
        rows, own_rng = task
        slots = np.repeat(profiles[rows].ravel() * tables.shape[1], by_state[rows].ravel())
        slots += own_rng.integers(tables.shape[1], size=len(slots), dtype=np.int32)
        return _tally(tables.ravel().take(slots), depths[rows], n_features)

    # Blocks are short enough for (cell, feature) to fit one int32, which sorts fastest.
    blocks = row_blocks(n_cells, max(int(depth), n_features * BLOCK_VALUES // 2**30))
    # Pages of these arrays that are never written take no memory.
    room = int(np.minimum(depths, n_features).sum())
    data, indices, indptr = (
        np.empty(room, np.float32),
        np.empty(room, np.int32),
        np.zeros(n_cells + 1, np.int64),
    )
    tasks = list(zip(blocks, rng.spawn(len(blocks)), strict=True))
    for rows, (counts, features, ends) in zip(blocks, parallel_map(block, tasks), strict=True):
        start = indptr[rows.start]
        data[start : start + len(counts)], indices[start : start + len(counts)] = counts, features
        indptr[rows.start + 1 : rows.stop + 1] = start + ends
    data.resize(indptr[-1], refcheck=False)
    indices.resize(indptr[-1], refcheck=False)
    return csr_matrix((data, indices, indptr), shape=(n_cells, n_features))


def _table(log_rates: Floats) -> Ints:
    """Features, each repeated in proportion to its rate, so that one look-up draws one count."""
    n_slots = max(_FEWEST_SLOTS, _SLOTS_A_FEATURE * len(log_rates))
    edges = np.cumsum(np.exp(log_rates, dtype=np.float64))
    repeats = np.diff(np.rint(edges * (n_slots / edges[-1])).astype(np.int64), prepend=0)
    return np.repeat(np.arange(len(log_rates), dtype=np.int32), repeats)


def _tally(features: Ints, depths: Ints, n_features: int) -> tuple[Ints, Ints, Ints]:
    """From each cell's run of drawn features to its counts, their features and the end of each row."""
    bases = np.arange(len(depths), dtype=np.int32) * n_features
    keys = np.sort(features + np.repeat(bases, depths))
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    keys = keys[firsts]
    ends = np.searchsorted(keys, bases + n_features)
    return np.diff(firsts, append=len(features)), keys - np.repeat(bases, np.diff(ends, prepend=0)), ends
