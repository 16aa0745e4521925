"""The MREC scheme: a top level for each mode, and one descent for all."""

from scmrec.recursion._match import MODES, Metric, Mode, match
from scmrec.recursion._result import Matching

__all__ = ["MODES", "Matching", "Metric", "Mode", "match"]
