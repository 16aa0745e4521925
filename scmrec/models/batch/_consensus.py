"""One round in which every batch of a study moves, cluster by cluster, towards the consensus of all."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._linalg import gaussian_process
from scmrec._types import Floats, Ints
from scmrec.graph import part_means
from scmrec.models.batch._mixture import PRIOR_STRENGTH, Mixture
from scmrec.models.batch._reference import Components
from scmrec.models.batch._shift import shift_kernel

# Stands in for no cells, so that every mean exists.
_NONE = 1e-6
# A cluster's cells count by this power of the overlap between their labels and the other batches'. It is
# steep because a hundredth of a large cluster would still decide its shift.
_OVERLAP_POWER = 4
# So many labelled cells on each side make a difference in labels half believed.
_HALF_LABELLED = 1.0
# On fewer cells than this, threads spend more time waiting for the interpreter than they save.
_THREAD_CELLS = 500

_Out = TypeVar("_Out")


@dataclass(frozen=True)
class LocalShifts:
    """A mixture of the pooled batches, and how far each batch lies from each of its components."""

    mixture: Mixture
    #: Batches by components by dimensions.
    moves: Floats

    def remove(self, batch: int, cells: Floats) -> Floats:
        """Cells of one batch without its shifts. Only a cell's position decides, not its label."""
        return np.asarray(cells - self.mixture.responsibilities(cells) @ self.moves[batch])


def map_batches(
    function: Callable[[Any], _Out], items: Sequence[Any], cells: Sequence[Sized], progress: str | None = None
) -> list[_Out]:
    """`function` of each item, which stands for some `cells`; in threads only if those are enough."""
    is_worth_it = sum(map(len, cells)) >= _THREAD_CELLS * len(cells)
    return list(parallel_map(function, items, progress=progress) if is_worth_it else map(function, items))


def shifts_by_cluster(
    cells: list[Floats], labels: list[Ints] | None, clusters: Components
) -> tuple[LocalShifts, list[Floats]]:
    """The shifts that take each batch's mean in a cluster to that of all batches, and the cells so moved.

    A cluster that the other batches lack, or fill with other labels, takes the shift of its neighbours.
    """
    mixture = Mixture.unshifted(clusters)
    shares = map_batches(mixture.responsibilities, cells, cells)
    counts, means = _moments(shares, cells)
    gaps, weights = _from_consensus(counts, means)
    if labels is not None:
        weights *= _label_overlap(shares, labels) ** _OVERLAP_POWER
    return _smoothed(mixture, cells, shares, gaps, weights)


def shifts_by_label(
    cells: list[Floats], labels: list[Ints] | None, clusters: Components
) -> tuple[LocalShifts, list[Floats]]:
    """The same for each batch's mean of a label, however far apart the batches hold that label."""
    assert labels is not None
    mixture = Mixture.unshifted(clusters)
    shares = map_batches(mixture.responsibilities, cells, cells)
    tables = _label_sums(shares, labels)
    counts = tables.sum(axis=2) + _NONE
    gaps, weights = _from_consensus(counts, _label_sums(cells, labels) / counts[..., None])
    # A label's gap goes to the clusters in which the batch has that label.
    weights, gaps = _moments(list(tables * (weights / counts)[..., None]), list(gaps))
    return _smoothed(mixture, cells, shares, gaps, weights)


def _moments(shares: Sequence[Floats], values: Sequence[Floats]) -> tuple[Floats, Floats]:
    """For each batch, the mass of each cluster and its mean of `values`."""
    counts = np.stack([own.sum(axis=0) for own in shares]).astype(np.float64) + _NONE
    sums = np.stack([own.T @ rows for own, rows in zip(shares, values, strict=True)])
    return counts, sums / counts[..., None]


def _from_consensus(counts: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Each batch's gaps from the pooled means, and the cells that each is worth: 1 / (1/own + 1/others)."""
    totals = counts.sum(axis=0)
    return means - np.einsum("bk,bkd->kd", counts / totals, means), counts * (totals - counts) / totals


def _smoothed(
    mixture: Mixture, cells: list[Floats], shares: list[Floats], gaps: Floats, weights: Floats
) -> tuple[LocalShifts, list[Floats]]:
    kernel, noise = shift_kernel(mixture.components, mixture.components), PRIOR_STRENGTH / (weights + _NONE)
    moves = np.array([gaussian_process(kernel, *own) for own in zip(gaps, noise, strict=True)], np.float32)
    moved = map_batches(lambda batch: cells[batch] - shares[batch] @ moves[batch], range(len(cells)), cells)
    return LocalShifts(mixture, moves), moved


def _label_sums(values: list[Floats], labels: list[Ints]) -> Floats:
    """For each batch and label, the sum of the cells' `values`."""
    n_codes = 2 + max(int(own.max()) for own in labels)
    sums = [
        part_means(own, codes + 1, n_codes) * np.bincount(codes + 1, minlength=n_codes)[:, None]
        for own, codes in zip(values, labels, strict=True)
    ]
    return np.stack(sums)[:, 1:]


def _label_overlap(shares: list[Floats], labels: list[Ints]) -> Floats:
    """From 0 to 1 for each batch and cluster, how alike its labels are to those of the other batches."""
    own = _label_sums(shares, labels)
    others = np.maximum(own.sum(axis=0) - own, 0)
    n_own, n_others = own.sum(axis=1) + _NONE, others.sum(axis=1) + _NONE
    # The Bhattacharyya coefficient of the two distributions of labels.
    overlap = np.sqrt(own * others).sum(axis=1) / np.sqrt(n_own * n_others)
    seen = np.minimum(n_own, n_others)
    return np.asarray(1 - (1 - overlap) * seen / (seen + _HALF_LABELLED))
