"""Coordinates that are comparable across two modalities, fitted on their linked features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from scmrec._blocks import parallel_map, sample_rows
from scmrec._linalg import principal_axes
from scmrec._types import Floats, Ints
from scmrec.features._sampled import in_rows
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._modality import PANEL
from scmrec.features.detect._shared import feature_ids
from scmrec.features.embed._embedding import Embedding
from scmrec.features.embed._normalise import Normaliser
from scmrec.features.io._sparse import column_sums, with_data
from scmrec.features.links._check import LinkCheck, check_links
from scmrec.partition import fit_parts, kmeans

# Enough for each feature's mean and spread, and for the leading axes.
_SAMPLE = 12_000
_MOST_FEATURES = 3000
# Beyond these, the axes of one side's linked features say nothing of the other side.
_MOST_AXES = 30
# Up to this many features, each may be a marker that cannot be spared to cancel depth.
_FEW_FOR_DEPTH = 50
# A few parts along a side's leading axes show its lineages; more would mostly show noise.
_PARTS, _LEADING_AXES = 10, 8
# A share of the mean variance that is added to each feature's, so that the rarest are not scaled up most.
_VARIANCE_FLOOR = 0.1
# The same for the logarithm of a feature's mean. Of more features than this, the other side's is taken out.
_LEVEL_FLOOR, _FEW_FOR_LEVEL = 0.25, 10


@dataclass(frozen=True)
class LinkSpace:
    """A map for each side from raw blocks to the comparable coordinates, and what was seen on the way."""

    maps: list[Embedding]
    #: Each side's normalised linked features, in the rows of a sample, and a last column that is 1 in those.
    features: tuple[csr_array, ...]
    notes: dict[str, Any]
    doubts: list[str]


@dataclass(frozen=True)
class _Linked:
    """One side's sample of the linked features."""

    #: The side's features by linked features.
    merge: csr_array
    values: csr_array
    #: The side's rows that `values` holds.
    rows: Ints
    #: Parts of the side's own geometry by cells: each row takes a mean.
    parts: csr_array
    masses: Floats

    @property
    def mean(self) -> Floats:
        return np.asarray(column_sums(self.values.astype(np.float64)) / self.values.shape[0])

    @property
    def variance(self) -> Floats:
        """0 where a feature is constant but for rounding."""
        square = column_sums(with_data(self.values, self.values.data.astype(np.float64) ** 2))
        variance = square / self.values.shape[0] - self.mean**2
        return np.where(variance > 1e-10 * self.mean**2, variance, 0)

    @property
    def profiles(self) -> Floats:
        """How each part differs from the side's mean."""
        return np.asarray((self.parts @ self.values).toarray() - self.mean)

    def standardised(self, kept: Ints, importance: Floats) -> "_Linked":
        variance = self.variance[kept]
        floor = _VARIANCE_FLOOR * variance.mean() if len(kept) > PANEL else 0
        return self.scaled(kept, importance / np.sqrt(variance + floor))

    def scaled(self, kept: Ints, factors: Floats) -> "_Linked":
        scale = diags_array(factors.astype(np.float32))
        return replace(self, merge=self.merge[:, kept] @ scale, values=self.values[:, kept] @ scale)

    def in_all_rows(self, n_cells: int, rng: np.random.Generator) -> csr_array:
        marked = hstack([self.values, np.ones((len(self.rows), 1))], "csr", np.float32)
        return in_rows(marked, self.rows, n_cells, rng)


def fit_link_space(
    assays: list[Assay],
    normalisers: list[Normaliser],
    coordinates: list[Floats],
    weights: csr_array,
    n_comps: int,
    rng: np.random.Generator,
) -> LinkSpace | None:
    """Fit on the sides' samples, whose own `coordinates` are given. None if no linked feature varies."""
    if not weights.nnz:
        return None
    merges, importance, ids = _merges(weights, assays)
    jobs = zip(assays, normalisers, coordinates, merges, rng.spawn(2), strict=True)
    sides = list(parallel_map(lambda job: _sample(*job), jobs))
    # RNA tells best which genes vary together.
    guide = 0 if assays[0].modality == "rna" != assays[1].modality else 1
    if not len(kept := _telling(sides, sides[guide])):
        return None
    signs, checked = _checked(assays, sides, kept, importance[kept], rng)
    sides = [side.scaled(kept, np.full(len(kept), sign)) for side, sign in zip(sides, signs, strict=True)]
    features = tuple(side.in_all_rows(a.source.shape[0], rng) for side, a in zip(sides, assays, strict=True))
    sides = [side.standardised(np.arange(len(kept)), importance[kept]) for side in sides]
    depth = _depth_directions(sides)
    axes = _axes(sides, guide, depth, ids[kept], n_comps, rng)
    notes: dict[str, Any] = {
        "linked_features": len(importance),
        "linked_features_used": len(kept),
        "link_sign": signs[0] * signs[1],
        **{
            f"{a.side}_features_linked": len(np.unique(at))
            for a, at in zip(assays, weights.nonzero(), strict=True)
        },
    }
    for assay, other, at in zip(assays, assays[::-1], weights.nonzero(), strict=True):
        if (assay.modality, other.modality) == ("protein", "rna"):
            notes["antibodies_without_gene"] = assay.names.delete(np.unique(at)).tolist()
    maps = [_map(side, normalise, axes) for side, normalise in zip(sides, normalisers, strict=True)]
    return LinkSpace(maps, features, notes | checked.notes, checked.doubts)


def _checked(
    assays: list[Assay], sides: list[_Linked], kept: Ints, importance: Floats, rng: np.random.Generator
) -> tuple[list[int], LinkCheck]:
    """Each side's sign, and the check. A score of genes may fall as they rise, as methylation does."""
    means = [np.abs(side.mean[kept]) for side in sides]
    level, usual = (np.log(mean + _LEVEL_FLOOR * mean.mean() + 1e-30) for mean in means)
    common = np.linalg.qr(np.vander(usual, 1 + (len(kept) > _FEW_FOR_LEVEL), increasing=True))[0]
    scaled = [side.standardised(kept, importance) for side in sides]
    # Each side loses its own depth alone, or the true links would differ from shuffled ones by that step.
    x, y = (_without(_depth_directions([side]), side.profiles) for side in scaled)
    options = [[1, 1]]
    options += [[1 - 2 * (i == at) for i in range(2)] for at in range(2) if assays[at].modality == "activity"]
    checks = [
        check_links(a * x, b * y, sides[0].masses, a * _without(common, level), rng) for a, b in options
    ]
    best = int(np.argmax([check.lead * (check.is_passed or not i) for i, check in enumerate(checks)]))
    return options[best], checks[best]


def _merges(weights: csr_array, assays: list[Assay]) -> tuple[list[csr_array], Floats, Ints]:
    """Each side's features by linked ones, and the importance and the id of each linked one.

    The side with fewer linked features keeps its own, and the other sums its partners of each.
    """
    used = [np.unique(side) for side in weights.nonzero()]
    hub = int(len(used[1]) <= len(used[0]))
    sums = csr_array((weights if hub else weights.T)[:, used[hub]])
    own = eye_array(weights.shape[hub], dtype=np.float32, format="csr")[:, used[hub]]
    importance = np.sqrt(abs(sums).max(axis=0).toarray().ravel())
    return [sums, own] if hub else [own, sums], importance, feature_ids(assays[hub])[used[hub]]


def _sample(
    assay: Assay, normalise: Normaliser, own: Floats, merge: csr_array, rng: np.random.Generator
) -> _Linked:
    rows = np.flatnonzero(np.isfinite(own[:, 0]))
    rows = rows[sample_rows(len(rows), _SAMPLE, rng)]
    points = (own[rows] - own[rows].mean(axis=0)).astype(np.float32)
    leading = points @ principal_axes([points], _LEADING_AXES, rng)[0]
    labels = fit_parts(kmeans, leading, min(_PARTS, max(2, int(len(rows) ** 0.5))), rng).labels
    sizes = np.bincount(labels)
    parts = csr_array((1 / sizes[labels], (labels, np.arange(len(rows)))))
    values = csr_array(normalise(assay.sample[rows]) @ merge)
    return _Linked(merge, values, assay.sampled[rows], parts, sizes / len(rows))


def _telling(sides: list[_Linked], guide: _Linked) -> Ints:
    """The features that vary on both sides; of many, those that differ most between the guide's parts."""
    varying = np.flatnonzero((sides[0].variance > 0) & (sides[1].variance > 0))
    variance = guide.variance[varying]
    shares = (
        guide.masses
        @ guide.profiles[:, varying] ** 2
        / (variance + _VARIANCE_FLOOR * variance.sum() / max(1, len(varying)))
    )
    return np.sort(varying[np.argsort(-shares, kind="stable")[:_MOST_FEATURES]])


def _depth_directions(sides: list[_Linked]) -> Floats:
    """Among many sparse features, a cell that detects more of all moves along its side's mean.

    That follows depth, or how much of the genome a cell uses, and does not carry over between modalities.
    """
    means = np.stack([side.mean for side in sides], axis=1)
    return np.linalg.qr(means)[0] if len(means) > _FEW_FOR_DEPTH else means[:, :0]


def _without(directions: Floats, rows: Floats) -> Floats:
    return rows - rows @ directions @ directions.T


def _axes(
    sides: list[_Linked], guide: int, depth: Floats, ids: Ints, n_comps: int, rng: np.random.Generator
) -> Floats:
    """The features themselves if they are few; else principal axes, at right angles to `depth`."""
    if len(depth) <= min(n_comps, _FEW_FOR_DEPTH):
        return np.eye(len(depth))
    n_axes = min(n_comps, _MOST_AXES)
    samples = [s.values.toarray() - s.mean for s in sides] if len(depth) <= PANEL else [sides[guide].values]
    axes = principal_axes(samples, n_axes + depth.shape[1], rng, ids)[0]
    basis, sizes, _ = np.linalg.svd(_without(depth, axes.T).T, full_matrices=False)
    basis = basis[:, : max(1, np.count_nonzero(sizes > 0.1))]
    return np.asarray(basis @ principal_axes([sample @ basis for sample in samples], n_axes, rng)[0])


def _map(side: _Linked, normalise: Normaliser, axes: Floats) -> Embedding:
    """Centred, with a root mean square of 1. Every step after normalising is linear, so it is one product."""
    axes = axes / (np.sqrt((side.values @ axes).var(axis=0).sum()) or 1)
    columns = np.unique(side.merge.nonzero()[0])
    product, offset = (side.merge[columns] @ axes).astype(np.float32), (side.mean @ axes).astype(np.float32)
    return Embedding(normalise, columns, product, offset, has_origin=True)
