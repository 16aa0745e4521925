"""A made-up tissue: its cell types, its genome, and how each type uses genes and peaks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scmrec._types import Floats, Ints

# Every type has this many states, and each cell is its own blend of them.
_N_STATES = 3
# For lineages (pairs of types), types and states: the share of features that differ, and the spread
# of their log fold changes.
_LINEAGE, _TYPE, _STATE = (0.1, 1.2), (0.05, 1.2), (0.05, 0.7)
# The spread of the logarithm of the features' mean levels.
_GENE_LEVELS, _PEAK_LEVELS = 1.3, 0.8
# The part of its gene's log fold change that a peak in the gene shows.
_PEAK_FOLLOWS_GENE = 0.8

_N_CHROMOSOMES = 22
#: Each gene has a stretch of this many bases to itself, and lies in the middle half of it.
TERRITORY = 100_000
PEAK_WIDTH = 500


@dataclass(frozen=True)
class Assay:
    """What one kind of measurement sees of the tissue."""

    var: pd.DataFrame
    #: Log fold changes, `(types, states, features)`.
    changes: Floats
    #: Log mean levels, `(features,)`.
    levels: Floats


def rna_assay(n_genes: int, n_types: int, rng: np.random.Generator) -> Assay:
    """Genes, with their coordinates in `var`."""
    chromosomes, origins = _locate(np.arange(n_genes) * TERRITORY, n_genes)
    var = pd.DataFrame(
        {"chrom": chromosomes, "start": origins + TERRITORY // 4 + 1, "end": origins + 3 * TERRITORY // 4},
        index=[f"Gene{gene + 1}" for gene in range(n_genes)],
    ).assign(strand=rng.choice(["+", "-"], n_genes))
    return Assay(var, _changes(n_genes, n_types, rng), rng.normal(0, _GENE_LEVELS, n_genes))


def atac_assay(n_peaks: int, rna: Assay, rng: np.random.Generator) -> Assay:
    """Peaks spread over the genome. Those in a gene follow it in part, and all have changes of their own."""
    n_types, _, n_genes = rna.changes.shape
    spacing = n_genes * TERRITORY // n_peaks
    positions = np.arange(n_peaks) * spacing + rng.integers(spacing - PEAK_WIDTH, size=n_peaks)
    genes, offsets = np.divmod(positions, TERRITORY)
    in_gene = abs(offsets - TERRITORY // 2) < TERRITORY // 4
    changes = _changes(n_peaks, n_types, rng)
    changes[..., in_gene] += _PEAK_FOLLOWS_GENE * rna.changes[..., genes[in_gene]]
    names = [
        f"{c}:{start}-{start + PEAK_WIDTH}" for c, start in zip(*_locate(positions, n_genes), strict=True)
    ]
    return Assay(pd.DataFrame(index=names), changes, rng.normal(0, _PEAK_LEVELS, n_peaks))


def _locate(positions: Ints, n_genes: int) -> tuple[list[str], Ints]:
    chromosomes, offsets = np.divmod(positions, -(-n_genes // _N_CHROMOSOMES) * TERRITORY)
    return [f"chr{number + 1}" for number in chromosomes], offsets


def _changes(n_features: int, n_types: int, rng: np.random.Generator) -> Floats:
    def few(share: float, spread: float, *groups: int) -> Floats:
        shape = (*groups, n_features)
        return spread * rng.standard_normal(shape, np.float32) * (rng.random(shape, np.float32) < share)

    lineages = few(*_LINEAGE, n_types, 1)[np.arange(n_types) // 2]
    return np.asarray(lineages + few(*_TYPE, n_types, 1) + few(*_STATE, n_types, _N_STATES))
