"""Two tissue slices: the transform that lays one on the other, and a space of position and expression."""

from scmrec.models.spatial._embedding import align
from scmrec.models.spatial._model import Registration, fit
from scmrec.models.spatial._plane import lift, plane_of
from scmrec.models.spatial._transform import Transform

__all__ = ["Registration", "Transform", "align", "fit", "lift", "plane_of"]
