"""Methods that rest on a random walk over the cells."""

from scmrec.manifold._density import geometry_weights
from scmrec.manifold._harmonic import Spectrum, align_harmonics, spectrum
from scmrec.manifold._magic import filter_columns, smooth
from scmrec.manifold._phate import phate
from scmrec.manifold._phemd import cell_states, phemd, sample_map
from scmrec.manifold._scattering import scatter, scattering_paths
from scmrec.manifold._sugar import LEVELS, sugar

__all__ = [
    "LEVELS",
    "Spectrum",
    "align_harmonics",
    "cell_states",
    "filter_columns",
    "geometry_weights",
    "phate",
    "phemd",
    "sample_map",
    "scatter",
    "scattering_paths",
    "smooth",
    "spectrum",
    "sugar",
]
