"""The query as the reference's mixture, with each component shifted and in new proportions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scmrec._anchors import FORBIDDEN, bind_anchors
from scmrec._linalg import gaussian_process, scatter, squared_norms, triangular_whitening
from scmrec._rows import softmax
from scmrec._types import Floats, Ints
from scmrec.models.batch._reference import RIDGE, Components

# The query's share in the covariance and in the proportions; the rest stays the reference's.
_ADAPTATION = 0.6
# Even where no shift is supported, the direction of the query's misfit is trusted a little less.
_LEAST_EVIDENCE = 0.05
# A component needs about this many cells on each side before it leaves the shift of its neighbours.
PRIOR_STRENGTH = 10.0
# A cell's weight in a shift falls with this power of its misfit, from this many median misfits on.
_POWER, _MISFIT = 4, 2.0


@dataclass(frozen=True)
class Sample:
    """The query cells that a fit looks at."""

    cells: Floats
    #: The group of each anchor, -1 for the other cells; None without anchors.
    anchors: Ints | None


@dataclass(frozen=True)
class Mixture:
    """Where the reference's components lie in the query."""

    components: Components
    shifts: Floats
    covariance: Floats
    proportions: Floats

    @classmethod
    def unshifted(cls, components: Components) -> "Mixture":
        """The reference's own mixture."""
        return cls(components, 0 * components.means, components.covariance, components.proportions)

    @cached_property
    def white(self) -> Floats:
        return triangular_whitening(self.covariance, RIDGE)

    @cached_property
    def _discriminants(self) -> tuple[Floats, Floats]:
        means = (self.components.means + self.shifts) @ self.white
        offsets = np.log(self.proportions) - squared_norms(means) / 2
        return (self.white @ means.T).astype(np.float32), offsets.astype(np.float32)

    def scores(self, cells: Floats, anchors: Ints | None) -> Floats:
        """Each cell's log probability of each component, up to a constant."""
        coefficients, offsets = self._discriminants
        scores: Floats = cells @ coefficients
        scores += offsets
        bind_anchors(scores, anchors, self.components.owners, -FORBIDDEN)
        return scores

    def responsibilities(self, cells: Floats, anchors: Ints | None = None) -> Floats:
        """Each cell's probability of each component."""
        return softmax(self.scores(cells, anchors))

    def residuals(self, cells: Floats, responsibilities: Floats) -> Floats:
        """What the shifted components leave unexplained of each cell."""
        return cells - responsibilities @ (self.components.means + self.shifts).astype(np.float32)

    def likelihood(self, sample: Sample) -> float:
        """The mean log density of a cell under its best component, up to a constant."""
        best = self.scores(sample.cells, sample.anchors).max(axis=1)
        lengths = squared_norms(sample.cells @ self.white)
        return float(np.mean(best - lengths / 2) + np.log(self.white.diagonal()).sum())


def started(groups: Components, sample: Sample, guess: Floats, kernel: Floats) -> Mixture:
    """The shifts and the covariance that these responsibilities imply."""
    counts = guess.sum(axis=0, dtype=np.float64) + 1e-6
    gaps = guess.T @ sample.cells / counts[:, None] - groups.means
    mixture = replace(
        Mixture.unshifted(groups), shifts=gaussian_process(kernel, gaps, PRIOR_STRENGTH / counts)
    )
    return replace(
        mixture, covariance=blend(groups.covariance, scatter(mixture.residuals(sample.cells, guess)))
    )


def improve(mixture: Mixture, sample: Sample, kernel: Floats, slack: float, evidence: float) -> Mixture:
    """One step of expectation-maximisation on the shifts, the covariance and the proportions.

    The shifts are a Gaussian process over the components, of covariance `kernel`. A component's mean
    may miss it by a variance of `slack`, beyond what its few cells explain. `evidence`, from 0 to 1,
    scales all three changes. While there is slack the fit is rough, and the proportions stay as they are.
    """
    components = mixture.components
    responsibilities = mixture.responsibilities(sample.cells, sample.anchors)
    counts = responsibilities.sum(axis=0, dtype=np.float64) + 1e-6
    trusted = (
        responsibilities * _trust(mixture.residuals(sample.cells, responsibilities), mixture.white)[:, None]
    )
    gaps = trusted.T @ sample.cells / trusted.sum(axis=0)[:, None] - components.means
    noise = slack + PRIOR_STRENGTH * (1 / counts + 1 / components.counts)
    shifts = evidence * gaussian_process(kernel, gaps, noise)
    residuals = replace(mixture, shifts=shifts).residuals(sample.cells, responsibilities)
    return replace(
        mixture,
        shifts=shifts,
        covariance=blend(components.covariance, scatter(residuals), evidence),
        proportions=mixture.proportions
        if slack
        else blend(components.proportions, counts / counts.sum(), evidence),
    )


def blend(reference: Floats, query: Floats, evidence: float = 1.0) -> Floats:
    """The reference's estimate, moved towards the query's."""
    return reference + _ADAPTATION * max(evidence, _LEAST_EVIDENCE) * (query - reference)


def _trust(residuals: Floats, white: Floats) -> Floats:
    """Weights that let a component follow its own type where it has also caught a new one."""
    misfits = squared_norms(residuals @ white.astype(np.float32))
    median = np.partition(misfits, len(misfits) // 2)[len(misfits) // 2]
    return np.asarray((1 + misfits / (_MISFIT * median + 1)) ** -_POWER)
