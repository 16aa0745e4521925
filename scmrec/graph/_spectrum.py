"""A walk on few states, held densely: its harmonics, its diffusion time and its distances."""

from dataclasses import dataclass

import numpy as np

from scmrec._types import Floats

# The entropy's knee is sought among the times up to this, as in the PHATE paper.
_LONGEST_TIME = 100
# A floor is added to probabilities before their logarithm is taken: this quantile of the positive ones,
# within these bounds. On a long shape it is tiny, and so tells a far state from a farther one; on a
# compact one it is not, or a piece that is never reached would dwarf all other distances.
_FLOOR_QUANTILE = 0.01
_FLOORS = (1e-40, 1e-7)
# Products of values under this would be subnormal, which is a hundred times slower.
_UNDERFLOW = 1e-150


@dataclass(frozen=True)
class DenseWalk:
    """The random walk on a small symmetric matrix of affinities with no empty row."""

    affinities: Floats

    def harmonics(self, n: int) -> tuple[Floats, Floats]:
        """The `n` greatest eigenvalues after the constant vector's, and their eigenvectors in columns.

        The vectors have variance 1 under the stationary distribution.
        """
        root = np.sqrt(self._degrees() / self._degrees().sum())
        # Taking the constant vector out first keeps it apart from others of eigenvalue 1.
        values, vectors = np.linalg.eigh(self._symmetric() - 3 * np.outer(root, root))
        values, vectors = values[:0:-1][:n], vectors[:, :0:-1][:, :n] / root[:, None]
        return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])

    def diffusion_map(self, n: int, t: int) -> Floats:
        """`n` coordinates whose distances approach the diffusion distance at time `t`."""
        values, vectors = self.harmonics(n)
        return np.pad(vectors * values**t, ((0, 0), (0, n - len(values))))

    def knee_time(self) -> int:
        """The time at which the spectral entropy turns from its fast fall, the noise, to its slow one."""
        return _knee(spectral_entropy(np.linalg.eigvalsh(self._symmetric().astype(np.float32))))

    def potential(self, t: int, gamma: float) -> Floats:
        """Rows whose distances are the information distances: 1 takes logarithms of P^t, -1 takes P^t."""
        reached = self._power(t)
        floor = np.clip(np.quantile(reached[reached > 0], _FLOOR_QUANTILE), *_FLOORS)
        logarithms, exponent = np.log(reached + floor), (1 - gamma) / 2
        # (p^e - 1) / e, written so that it stays accurate on its way to the logarithm.
        return np.asarray(np.expm1(exponent * logarithms) / exponent if exponent else logarithms)

    def _power(self, t: int) -> Floats:
        # Squaring adds only positive terms. Unlike a sum over harmonics, it keeps tiny probabilities right.
        step = _flushed(self.affinities / self._degrees()[:, None])
        reached = step
        for bit in f"{t:b}"[1:]:
            reached = _flushed(reached @ reached)
            if bit == "1":
                reached = _flushed(reached @ step)
        return reached

    def _degrees(self) -> Floats:
        return np.asarray(self.affinities.sum(axis=1, dtype=np.float64))

    def _symmetric(self) -> Floats:
        root = np.sqrt(self._degrees())
        return np.asarray(self.affinities / root / root[:, None])


def spectral_entropy(eigenvalues: Floats) -> Floats:
    """The entropy of the eigenvalues of P^t, scaled to sum to 1, for t = 1, 2 and so on."""
    powers = np.abs(eigenvalues, dtype=np.float64) ** np.arange(1, _LONGEST_TIME + 1)[:, None]
    shares = powers / powers.sum(axis=1, keepdims=True)
    return np.asarray(-(shares * np.log(np.maximum(shares, 1e-300))).sum(axis=1))


def _knee(curve: Floats) -> int:
    """The time, counted from 1, at which two straight lines that meet there fit the curve best."""

    def misfit(piece: Floats) -> float:
        times = np.arange(len(piece)) - (len(piece) - 1) / 2
        return float(np.abs(piece - piece.mean() - times * (times @ piece) / (times @ times)).sum())

    return min(range(2, len(curve)), key=lambda t: misfit(curve[:t]) + misfit(curve[t - 1 :]))


def _flushed(probabilities: Floats) -> Floats:
    probabilities[probabilities < _UNDERFLOW] = 0
    return probabilities
