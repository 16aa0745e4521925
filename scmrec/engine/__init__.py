"""Arrays in, a `Matching` out: the checks, the choice of a model, and the result."""

from scmrec.engine._match import MODES, Metric, Mode, match
from scmrec.engine._result import Matching

__all__ = ["MODES", "Matching", "Metric", "Mode", "match"]
