"""The second black box: solving one small transport problem."""

from scmrec.matchers._exact import exact
from scmrec.matchers._plans import gradient, gromov_cost, objective, round_plan
from scmrec.matchers._problem import Limits, Matcher, Problem
from scmrec.matchers._sdp import Relaxation, Semidefinite, sdp
from scmrec.matchers._sinkhorn import Sinkhorn, sinkhorn
from scmrec.matchers._solve import solve

#: What `matcher=` takes by name.
MATCHERS: dict[str, Matcher] = {"sinkhorn": sinkhorn, "exact": exact, "sdp": sdp}

__all__ = [
    "MATCHERS",
    "Limits",
    "Matcher",
    "Problem",
    "Relaxation",
    "Semidefinite",
    "Sinkhorn",
    "exact",
    "gradient",
    "gromov_cost",
    "objective",
    "round_plan",
    "sdp",
    "sinkhorn",
    "solve",
]
