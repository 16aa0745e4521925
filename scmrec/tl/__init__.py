"""Tools: they read AnnData objects, and add their results to them."""

from scmrec.tl._align import mrec_align
from scmrec.tl._composition import mrec_composition
from scmrec.tl._harmonic import harmonic_align
from scmrec.tl._outliers import mrec_outliers
from scmrec.tl._peak_genes import mrec_peak_genes
from scmrec.tl._phate import phate
from scmrec.tl._phemd import phemd
from scmrec.tl._register import mrec_register, mrec_transform_points
from scmrec.tl._scattering import graph_scattering, scattering
from scmrec.tl._search import mrec_search
from scmrec.tl._transfer import mrec_transfer
from scmrec.tl._transitions import mrec_transitions

__all__ = [
    "graph_scattering",
    "harmonic_align",
    "mrec_align",
    "mrec_composition",
    "mrec_outliers",
    "mrec_peak_genes",
    "mrec_register",
    "mrec_search",
    "mrec_transfer",
    "mrec_transform_points",
    "mrec_transitions",
    "phate",
    "phemd",
    "scattering",
]
