"""The batch effect: a smooth displacement of the query, as strong as the data support."""

from dataclasses import dataclass, replace

import numpy as np

from scmrec._blocks import map_rows, sample_rows
from scmrec._linalg import Affine, scatter, squared_distances, squared_norms
from scmrec._types import Floats, Ints
from scmrec.geometry import inliers
from scmrec.models.batch._evidence import ENOUGH_ANCHORS, blind_shift, shift_evidence
from scmrec.models.batch._hidden import hidden_batches
from scmrec.models.batch._mixture import Mixture, Sample, blend, improve, started
from scmrec.models.batch._reference import Components, ReferenceMixture

_SAMPLE, _MOST_ANCHORS = 4096, 512
# From this many cells on, the reference's proportions weigh as a fixed number of cells.
_LARGE_QUERY = 10_000
# Steps with one shift for all groups, then with a shift for each part. More change nothing.
_COMMON_STEPS, _LOCAL_STEPS = 2, 10
# The variances of the common shift and of a group's own, beside 1 for that of neighbours.
_COMMON_VARIANCE, _OWN_VARIANCE = 5.0, 0.3
# A shift of this squared length, in spreads within a group, is as likely to be biology as batch.
_SLIGHT = 2.0
# The gain in log density for each cell that a far-fetched start must bring. A new cell type that is
# dragged onto a known one brings nearly as much.
_MARGIN = 0.35
# What it is worth, in the same unit, to give many anchors their labels unaided.
_ANCHOR_CREDIT = 2.0


@dataclass(frozen=True)
class Shift:
    """A fitted batch effect, in the coordinates of `frame`."""

    frame: Affine
    mixture: Mixture
    #: The displacement of each of the mixture's components.
    moves: Floats
    #: A further displacement of all cells, which is safe for matching but is no proven batch effect.
    unproven: Floats
    #: From 0 to 1, how well a shift can be told from a difference in composition.
    evidence: float
    #: From 0 to 1, how much of the fitted effect the displacements hold.
    strength: float
    #: The covariance within a group, pooled over the reference and the corrected query.
    noise: Floats
    #: The share of each group in the query's sample.
    composition: Floats
    #: From a cell's residual to the effect of a batch within the query.
    hidden: Floats | None

    def remove(self, values: Floats, anchors: Ints | None = None) -> Floats:
        """The cells without the batch effect, in their own coordinates."""
        moves = self.frame.undo(self.moves)
        hidden = None if self.hidden is None else self.frame.undo(self.hidden)

        def block(rows: slice) -> Floats:
            known = None if anchors is None else anchors[rows]
            cells = self.frame(values[rows])
            responsibilities = self.mixture.responsibilities(cells, known)
            corrected: Floats = values[rows] - responsibilities @ moves
            if hidden is not None:
                corrected -= self.mixture.residuals(cells, responsibilities) @ hidden
            return corrected

        return map_rows(block, len(values), 2 * (len(moves) + values.shape[1]))


def fit_shift(
    sample: Sample, reference: ReferenceMixture, frame: Affine, guess: Floats | None = None
) -> Shift:
    """Fit the effect that takes the reference to these cells.

    `guess` holds each cell's probability of each group by other evidence than its coordinates. Without it,
    the coordinates themselves must show that there is a shift.
    """
    groups, parts = reference.groups, reference.parts
    if guess is None:
        blind = blind_shift(sample.cells, groups)
        sample = replace(sample, cells=sample.cells - blind.astype(np.float32))
        evidence = shift_evidence(sample, groups, blind)
        # With the batch effect left in, a small part that happens to lie near the query would win all of it.
        parts = parts if evidence > 0.5 else groups
        rough = fit_common_shift(sample, groups, evidence)
    else:
        kept = guess.any(axis=1)
        sample, guess = (
            Sample(sample.cells[kept], None if sample.anchors is None else sample.anchors[kept]),
            guess[kept],
        )
        blind, evidence = np.zeros(sample.cells.shape[1]), 1.0
        rough = started(groups, sample, guess, shift_kernel(groups, groups))
    mixture = Mixture(parts, rough.shifts[parts.owners], rough.covariance, parts.proportions)
    kernel = shift_kernel(parts, groups)
    for _ in range(_LOCAL_STEPS):
        mixture = improve(mixture, sample, kernel, 0, evidence)

    responsibilities = mixture.responsibilities(sample.cells, sample.anchors)
    shifts = mixture.shifts + evidence * blind
    length = responsibilities.mean(axis=0) @ squared_norms(shifts @ groups.white)
    sureness = length / (length + _SLIGHT)
    unproven = (1 - evidence) * blind
    moves = sureness * shifts
    residuals = sample.cells - responsibilities @ (moves - evidence * blind + groups.means[parts.owners])
    hidden = None
    if guess is not None:
        members = parts.owners[responsibilities.argmax(axis=1)]
        hidden = hidden_batches(mixture.residuals(sample.cells, responsibilities), members, groups)
    return Shift(
        hidden=hidden,
        frame=frame,
        mixture=replace(mixture, shifts=mixture.shifts + blind),
        moves=moves,
        unproven=unproven,
        evidence=evidence,
        strength=float(evidence * sureness),
        noise=blend(groups.covariance, scatter(residuals), evidence),
        composition=np.bincount(parts.owners, responsibilities.mean(axis=0)),
    )


def expected_shares(shift: Shift, groups: Components, n_cells: int) -> Floats:
    """The share of each group in a query of `n_cells`. The larger it is, the less the reference's counts.

    Otherwise a type that is far rarer in the query would gain more stray cells than it has cells.
    """
    doubt = min(1, _LARGE_QUERY / n_cells)
    shares = shift.composition + doubt * (blend(groups.proportions, shift.composition) - shift.composition)
    # The sample cannot tell a share of half a cell from none.
    return np.asarray(np.maximum(shares, (1 - doubt) / (2 * _SAMPLE)))


def draw_sample(
    values: Floats, rows: Ints, anchors: Ints | None, frame: Affine, rng: np.random.Generator
) -> tuple[Ints, Sample]:
    """Some of these `rows`, their anchors among them and no outlier. `anchors` holds groups, or -1."""
    anchored = rows[:0] if anchors is None else rows[anchors[rows] >= 0]
    rows = np.union1d(
        *(each[sample_rows(len(each), n, rng)] for each, n in ((rows, _SAMPLE), (anchored, _MOST_ANCHORS)))
    )
    rows = rows[inliers(values[rows])]
    return rows, Sample(
        frame(values[rows]), None if anchors is None or anchors[rows].max() < 0 else anchors[rows]
    )


def fit_common_shift(sample: Sample, groups: Components, evidence: float) -> Mixture:
    """One shift for all groups. It starts from none, unless another start ends clearly better."""
    common = np.full((len(groups), len(groups)), _COMMON_VARIANCE)
    still = Mixture.unshifted(groups)
    # A step that moves nothing learns in which directions the query misfits.
    starts = [(improve(still, sample, 0 * common, 1, evidence), 0.0)]
    if evidence == 1:
        gap = sample.cells.mean(axis=0) - groups.centre
        wary = replace(still, shifts=still.shifts + gap, covariance=still.covariance + np.outer(gap, gap))
        starts.append((wary, _MARGIN * (1 + len(gap) / len(sample.cells))))
    if sample.anchors is not None:
        rows = sample.anchors >= 0
        gap = np.mean(sample.cells[rows] - groups.means[sample.anchors[rows]], axis=0)
        starts.append((replace(still, shifts=still.shifts + gap), 0.0))
    fits = []
    for mixture, margin in starts:
        for _ in range(_COMMON_STEPS):
            mixture = improve(mixture, sample, common, 1, evidence)
        fits.append((mixture.likelihood(sample) + _anchor_credit(mixture, sample) - margin, mixture))
    return max(fits, key=lambda fit: fit[0])[1]


def _anchor_credit(mixture: Mixture, sample: Sample) -> float:
    """A gain in log density for a mixture that gives the anchors their labels unaided."""
    if sample.anchors is None:
        return 0.0
    rows = np.flatnonzero(sample.anchors >= 0)
    agreed = mixture.responsibilities(sample.cells[rows])[np.arange(len(rows)), sample.anchors[rows]].sum()
    return float(_ANCHOR_CREDIT * agreed / max(len(rows), ENOUGH_ANCHORS))


def shift_kernel(components: Components, groups: Components) -> Floats:
    """The prior covariance of the shifts: common, like neighbours', and a group's own."""
    places = (components.means - groups.centre) @ groups.white
    places /= np.sqrt(2 * np.sum(groups.between @ groups.white * groups.white) + 1e-9)
    kernel = _COMMON_VARIANCE + np.exp(-squared_distances(places, places))
    return np.asarray(kernel + _OWN_VARIANCE * (components.owners[:, None] == components.owners))
