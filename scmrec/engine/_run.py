"""One run of the engine: embed the sides in one space, descend, and measure."""

import numpy as np
from scipy.sparse import csr_array

from scmrec._blocks import map_rows
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec._linalg import squared_norms
from scmrec._rows import row_peaks
from scmrec._types import Floats, Ints
from scmrec.engine._direct import match_directly
from scmrec.engine._models import embed
from scmrec.engine._pair import Pair
from scmrec.engine._result import Matching, with_unused_cells
from scmrec.engine._samples import match_samples
from scmrec.metrics import sample_pairs, sampled_distortion
from scmrec.recursion import descend

# The transport distance is summed over all entries up to this many, and beyond that sampled.
_EXACT_ENTRIES = 2**16
_SAMPLED_ENTRIES = 2**13
# A cost that comes in blocks gives single entries as the diagonals of blocks this wide.
_DIAGONAL = 32


def run(
    pair: Pair, mode: str, settings: Settings, rng: np.random.Generator, *, recursive: bool, correct: bool
) -> Matching:
    """Match the checked sides."""
    embedding, descending = np.random.default_rng(rng.integers(2**63)).spawn(2)
    # A seed of its own, so that runs with other settings and seeds are scored on the same sample.
    measuring = np.random.default_rng(0)
    if mode == "wasserstein" and pair.query.batches is not None and correct and pair.cost is None:
        coupling, joint = match_samples(pair.query, pair.reference, settings, embedding)
    elif recursive or mode == "wasserstein":
        joint = embed(pair, mode, settings, embedding, correct=correct)
        coupling = _couple(joint, pair, settings, descending)
    else:
        coupling, joint = match_directly(pair.query, pair.reference, settings, embedding)
    matching = Matching(
        coupling=coupling,
        mapping=row_peaks(coupling)[0],
        distortion=_distortion(coupling, pair, joint, measuring),
        joint=joint.shown or (joint.x, joint.y),
        stability=float(joint.stability),
        agreement=_agreement(joint.agreement, pair.query.quality),
        notes={"balance": settings.balance_or(joint.balance), **joint.notes},
        doubts=joint.doubts,
    )
    return with_unused_cells(matching, pair.rows, pair.columns, pair.shape)


def _couple(joint: JointEmbedding, pair: Pair, settings: Settings, rng: np.random.Generator) -> csr_array:
    """The descent's coupling. A cell's alternative places descend apart, and their rows are joined."""
    query, places = pair.query, joint.alternatives
    if places is None:
        return descend(joint, query, pair.reference, settings, rng)
    shares = places.shares / np.bincount(places.cells, places.shares)[places.cells]
    anchors = None if query.labels is None else query.labels[places.cells]
    spread = Side(joint.x, query.weights[places.cells] * shares, labels=anchors)
    apart = descend(joint, spread, pair.reference, settings, rng)
    starts = apart.indptr[np.searchsorted(places.cells, np.arange(len(query) + 1))]
    coupling = csr_array((apart.data, apart.indices, starts), shape=(len(query), apart.shape[1]))
    coupling.sum_duplicates()
    return coupling


def _agreement(of_model: Floats | None, quality: Floats | None) -> Floats | None:
    return of_model if quality is None else quality if of_model is None else of_model * quality


def _distortion(coupling: csr_array, pair: Pair, joint: JointEmbedding, rng: np.random.Generator) -> float:
    if joint.geometries is not None:
        weights = pair.query.weights, pair.reference.weights
        return sampled_distortion(coupling, *joint.geometries, rng=rng, weights=weights).value
    if coupling.nnz <= _EXACT_ENTRIES:
        entries = coupling.tocoo()
        mean = entries.data @ _pair_costs(pair, entries.row, entries.col)
    else:
        mean = _pair_costs(pair, *sample_pairs(coupling, _SAMPLED_ENTRIES, rng)).mean(dtype=np.float64)
    return float(np.sqrt(max(mean, 0)))


def _pair_costs(pair: Pair, rows: Ints, columns: Ints) -> Floats:
    """The cost of each pair of cells, before any correction."""
    x, y = pair.query.values, pair.reference.values
    if pair.cost is None:
        return map_rows(lambda b: squared_norms(x[rows[b]] - y[columns[b]]), len(rows), 8 * x.shape[1])
    blocks = (slice(start, start + _DIAGONAL) for start in range(0, len(rows), _DIAGONAL))
    return np.concatenate([pair.cost(rows[block], columns[block]).diagonal() for block in blocks])
