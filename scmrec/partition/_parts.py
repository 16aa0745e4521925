"""Calling a partitioner, and extending its parts to more cells."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from scmrec._types import Bools, Floats, Ints
from scmrec.graph import part_means, remoteness


class Partitioner(Protocol):
    """The paper's first black box: any callable that cuts the rows of `points` into about `n_parts`.

    It returns one integer label for each row or, for a cover whose parts overlap, a boolean matrix
    of rows by parts.
    """

    def __call__(self, points: Floats, n_parts: int, rng: np.random.Generator, /) -> Ints | Bools: ...


@dataclass(frozen=True)
class Parts:
    """A partition with no empty part."""

    #: The part of each point, from 0.
    labels: Ints
    #: The mean of each part.
    centres: Floats
    #: For a cover, how many parts beyond its own a point lies in, on average.
    overlap: float = 0.0

    def __len__(self) -> int:
        return len(self.centres)


def fit_parts(partitioner: Partitioner, points: Floats, n_parts: int, rng: np.random.Generator) -> Parts:
    """Run a partitioner and check its answer. Asked for two parts or more, this gives at least two."""
    if n_parts >= len(points):
        return Parts(np.arange(len(points)), points)
    answer = np.asarray(partitioner(points, n_parts, rng))
    labels, overlap = _read_answer(answer, points)
    labels = np.unique(labels, return_inverse=True)[1]
    if n_parts > 1 and not labels.any():
        return slices(points, n_parts)
    return Parts(labels, part_means(points, labels, int(labels.max()) + 1), overlap)


def slices(points: Floats, n_parts: int) -> Parts:
    """Equal parts along the widest coordinate: the split that makes progress even on identical rows."""
    order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    labels = np.empty(len(points), np.intp)
    labels[order] = np.arange(len(points)) * n_parts // len(points)
    return Parts(labels, part_means(points, labels, n_parts))


def _read_answer(answer: NDArray[Any], points: Floats) -> tuple[Ints, float]:
    if answer.shape == (len(points),) and answer.dtype.kind in "iub":
        return answer.astype(np.intp), 0.0
    if answer.ndim == 2 and len(answer) == len(points) and answer.dtype == bool and answer.any(axis=1).all():
        members = answer[:, answer.any(axis=0)]
        centres = (members / members.sum(axis=0)).T @ points
        labels = np.where(members, remoteness(points, centres), np.inf).argmin(axis=1)
        return labels, float(members.sum() / len(points) - 1)
    raise ValueError(
        f"The partitioner returned {answer.dtype} values of shape {answer.shape} for {len(points)} points. "
        "Return one integer label for each point, or a boolean matrix of points by parts in which every "
        "point has a part."
    )
