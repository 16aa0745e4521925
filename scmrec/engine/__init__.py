"""Arrays in, a `Matching` out: the checks, the choice of a model, and the result."""

from scmrec.engine._frozen import into_frozen_space
from scmrec.engine._integrate import integrate
from scmrec.engine._match import MODES, Metric, Mode, match
from scmrec.engine._register import TRANSFORMS, Registered, TransformKind, check_options, register
from scmrec.engine._result import Matching
from scmrec.models.spatial import Transform

__all__ = [
    "MODES",
    "TRANSFORMS",
    "Matching",
    "Metric",
    "Mode",
    "Registered",
    "Transform",
    "TransformKind",
    "check_options",
    "integrate",
    "into_frozen_space",
    "match",
    "register",
]
