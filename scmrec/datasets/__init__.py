"""Pairs to try the package on. None needs a download."""

from scmrec.datasets._gaussians import three_gaussians
from scmrec.datasets._pbmc import pbmc
from scmrec.datasets._simulated import simulated_atac, simulated_atac_rna, simulated_rna
from scmrec.datasets._slices import simulated_slices
from scmrec.datasets._tree import branching_tree

__all__ = [
    "branching_tree",
    "pbmc",
    "simulated_atac",
    "simulated_atac_rna",
    "simulated_rna",
    "simulated_slices",
    "three_gaussians",
]
