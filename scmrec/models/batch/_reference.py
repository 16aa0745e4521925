"""The reference as a Gaussian mixture at two levels: its groups, and parts of those groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scmrec._blocks import sample_rows
from scmrec._linalg import Affine, scatter, squared_distances, squared_norms, whitening
from scmrec._types import Bools, Floats, Ints
from scmrec.geometry import inliers
from scmrec.graph import part_means
from scmrec.partition import Partitioner, fit_parts

# Cells that the fit looks at, and how many more it draws from each label so as to miss no rare one.
MIXTURE_SAMPLE, _PER_LABEL = 4096, 32
# More labels than this, or fewer cells for each, say too little about what varies within a label.
_MOST_LABELS, _LEAST_PER_LABEL = 512, 3
# n cells are cut into sqrt(n) over this many pieces: a group into parts, and a reference without labels
# into groups.
_DIVISOR = 1.5
# Before the query is seen, a group's share is its size to this power: another sample may well hold
# more of a type that is rare here.
PROPORTION_POWER = 0.8
# A label is a mix if the other labels' means explain this share of its scatter, and its own mean adds less
# than this share of that.
_MIX_SCATTER, _MIX_PECULIAR = 0.1, 0.1
# Added to a covariance before it is inverted, in mean variances.
RIDGE = 0.6


@dataclass(frozen=True)
class Components:
    """Gaussians with one covariance."""

    means: Floats
    covariance: Floats
    #: The share of a query that each is expected to take.
    proportions: Floats
    #: How many cells each mean rests on.
    counts: Floats
    #: The group that each lies in.
    owners: Ints

    def __len__(self) -> int:
        return len(self.means)

    @cached_property
    def white(self) -> Floats:
        """The map to units of the spread within a component."""
        return whitening(self.covariance, RIDGE)

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.proportions @ self.means)

    @cached_property
    def between(self) -> Floats:
        """The covariance of the means."""
        return scatter(self.means - self.centre, self.proportions)


@dataclass(frozen=True)
class ReferenceMixture:
    """What the correction knows of the reference, in the coordinates of a frame."""

    groups: Components
    parts: Components
    #: The label of each group, ascending; None where the groups are clusters.
    labels: Ints | None

    def groups_of(self, labels: Ints | None) -> Ints | None:
        """The group of each label, -1 where there is none. None if groups and labels are unrelated."""
        if labels is None or self.labels is None:
            return None
        places = np.minimum(self.labels.searchsorted(labels), len(self.labels) - 1)
        return np.where(self.labels[places] == labels, places, -1)


def fit_reference(
    values: Floats,
    rows: Ints,
    labels: Ints | None,
    frame: Affine,
    partitioner: Partitioner,
    rng: np.random.Generator,
) -> ReferenceMixture:
    """Group a sample of these `rows` by label, or else with the partitioner, and cut up each group."""
    members: Ints
    if labels is not None and _are_classes(labels[rows]):
        rows = rows[labels[rows] >= 0]
        sizes = np.bincount(labels[rows])
        rows = rows[rng.random(len(rows)) < MIXTURE_SAMPLE / len(rows) + _PER_LABEL / sizes[labels[rows]]]
        rows = in_order(values, rows[inliers(values[rows])])
        cells = frame(values[rows])
        coherent = _are_coherent(cells, labels[rows])
        cells, (known, members) = cells[coherent], np.unique(labels[rows][coherent], return_inverse=True)
        sizes = sizes[known]
    else:
        rows = rows[sample_rows(len(rows), MIXTURE_SAMPLE, rng)]
        cells = frame(values[in_order(values, rows[inliers(values[rows])])])
        known, members = None, cut_up(cells, partitioner, rng)
        sizes = np.bincount(members)
    groups = fit_components(cells, members, sizes**PROPORTION_POWER, np.arange(len(sizes)))

    whitened, pieces = cells @ groups.white.astype(np.float32), np.empty_like(members)
    owners: list[int] = []
    for group in range(len(groups)):
        own = members == group
        pieces[own] = len(owners) + cut_up(whitened[own], partitioner, rng)
        owners += [group] * (pieces[own].max() + 1 - len(owners))
    proportions = np.bincount(pieces) * (groups.proportions / groups.counts)[owners]
    return ReferenceMixture(groups, fit_components(cells, pieces, proportions, np.array(owners)), known)


def in_order(values: Floats, rows: Ints) -> Ints:
    """The rows from their mean outwards, so that a draw depends on neither the cells' order nor the axes."""
    cells = values[rows].astype(np.float64)
    return rows[np.argsort(squared_norms(cells - cells.mean(axis=0)), kind="stable")]


def _are_classes(labels: Ints) -> bool:
    known = labels[labels >= 0]
    n_labels = np.count_nonzero(np.bincount(known))
    return bool(1 < n_labels <= min(_MOST_LABELS, len(known) / _LEAST_PER_LABEL))


def _are_coherent(cells: Floats, labels: Ints) -> Bools:
    """Which cells have a label that is a class, and not a mix of others, as "Unknown" or "NA" may be."""
    members = np.unique(labels, return_inverse=True)[1]
    means, rows = part_means(cells, members, int(members.max()) + 1), np.arange(len(cells))
    squared = squared_distances(cells, means)
    own = squared[rows, members]
    squared[rows, members] = np.inf
    others = squared.argmin(axis=1)
    scatters, to_others = part_means(np.c_[own, squared[rows, others]], members, len(means)).T
    # Classes that merely overlap are as compact as the others, and a broad class has features of its own.
    excess = scatters - np.maximum(to_others, np.median(scatters))
    peculiar = squared_norms(part_means(cells - means[others], members, len(means)))
    is_mix = (excess > _MIX_SCATTER * scatters) & (peculiar < _MIX_PECULIAR * excess)
    return np.asarray(~is_mix[members] | (np.count_nonzero(~is_mix) < 2))


def cut_up(cells: Floats, partitioner: Partitioner, rng: np.random.Generator) -> Ints:
    """The piece of each cell, of about as many pieces as each has cells."""
    n_parts = int(np.sqrt(len(cells)) / _DIVISOR)
    return fit_parts(partitioner, cells, n_parts, rng).labels if n_parts > 1 else np.zeros(len(cells), int)


def fit_components(cells: Floats, members: Ints, proportions: Floats, owners: Ints) -> Components:
    """The Gaussians of these clusters."""
    means = part_means(cells, members, len(owners))
    counts = np.bincount(members).astype(np.float64)
    covariance = scatter(cells - means[members])
    return Components(means.astype(np.float64), covariance, proportions / proportions.sum(), counts, owners)
