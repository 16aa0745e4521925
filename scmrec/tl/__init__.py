"""Tools: they read AnnData objects, and add their results to them."""

from scmrec.tl._align import mrec_align
from scmrec.tl._harmonic import harmonic_align
from scmrec.tl._phate import phate
from scmrec.tl._phemd import phemd
from scmrec.tl._scattering import graph_scattering, scattering
from scmrec.tl._transfer import mrec_transfer

__all__ = [
    "graph_scattering",
    "harmonic_align",
    "mrec_align",
    "mrec_transfer",
    "phate",
    "phemd",
    "scattering",
]
