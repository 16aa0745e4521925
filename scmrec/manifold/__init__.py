"""Methods that rest on a random walk over the cells."""

from scmrec.manifold._density import geometry_weights
from scmrec.manifold._magic import smooth
from scmrec.manifold._phate import phate

__all__ = ["geometry_weights", "phate", "smooth"]
