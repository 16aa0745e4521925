"""How to switch each mechanism off, by replacing a constant or a function of the package."""

import ast
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np

from scmrec.matchers import solve


def without_gromov_term(matcher, problem):
    return solve(
        matcher, replace(problem, dx=None, dy=None, alpha=0, cost=(1 - problem.alpha) * problem.cost)
    )


#: For each mechanism, what takes the place of some names under `scmrec`.
SWITCHES = {
    "recursion": {"recursion._task.Rules.is_leaf": lambda *_: True},
    "unmeasured-features": {"features.detect._measured._EXPECTED_CELLS": np.inf},
    "empty-barcodes": {"features.detect._measured._NEARLY_EMPTY": 0},
    "shallower-depth": {"features.embed._rna.min": max},
    "genes": {"models.batch._model.fit_profiles": lambda *_: None},
    "gene-factors": {"models.batch._factors._FACTOR_POWER": 0},
    "gene-offsets": {"models.batch._factors._LEAST_SLOPE": 1},
    "annealed-start": {"models.batch._factors._MARGIN": np.inf},
    "unwanted-axes": {"models.batch._factors._UNWANTED_AXES": 0},
    "cell-likelihood": {"models.batch._genes._WORTH": 0},
    "slight-shifts": {"models.batch._shift._SLIGHT": 1e-9},
    "robust-shift": {"models.batch._mixture._POWER": 0},
    "suspect-clusters": {"models.batch._check._SUSPECT": np.inf},
    "hidden-batches": {"models.batch._shift.hidden_batches": lambda *_: None},
    "mixed-labels": {"models.batch._reference._MIX_SCATTER": np.inf},
    "shrinkage": {"models.batch._distances._MOST_SHRINKAGE": 0},
    "marker-signs": {"models.batch._check._WEIGHTS": (0, 0, -30)},
    "geometric-signs": {"transfer._novelty._WEIGHTS": (0, 0, 0, -30)},
    "correspondence": {"models.batch._check._CORRELATION": (-2, 0.01)},
    "enrichment": {"models.batch._check._ENRICHMENT": (np.inf, 1)},
    "fused-gromov-term": {"models.fused._plan.solve": without_gromov_term},
    "link-levels": {"models.fused._calibration._LEVEL_WEIGHT": 1e-9},
    "link-starts": {"models.fused._calibration._FAVOUR": 0},
    "slope-prior": {
        "models.fused._calibration._SLOPE_PRECISION": 1e-3,
        "models.fused._calibration._WITHIN": 0,
    },
    "learnt-links": {"models.fused._calibration._LINK_PRIOR": 1e9},
    "noise-axes": {"models.fused._calibration._LEAST_GAIN": 1},
    "even-links": {"models.fused._profiles._VARIANCE_FLOOR": 1e6},
    "borrowed-cells": {"models.fused._profiles._BORROWED": 1e-3},
    "root-length": {"models.fused._sides._LENGTH_POWER": 0},
    "cell-rounds": {"models.fused._mixture._ROUNDS": 1},
    "link-doubt": {"models.fused._mixture._LINK_SAY": 0, "models.fused._mixture._STRAYS": 0},
    "overlapping-labels": {"models.fused._mixture._CONFUSED": 0},
    "part-signs": {"models.fused._check._WEIGHTS": (0, 0, 0, -30)},
    "soundness": {"models.fused._check._EVEN_FIT": -np.inf},
    "fused-marginal": {"models.fused._plan._BALANCE": 0},
    "gromov-starts": {"models.gromov._search._STARTS": 1, "models.gromov._trials._GIVEN_TRIALS": 1},
    "gromov-evened-masses": {"models.gromov._trials.evened": lambda *_: []},
}


@contextmanager
def changed(off, settings):
    """The package without the mechanisms `off`, and with `settings` such as "transfer._novelty._LONE=9"."""
    changes = {name: value for mechanism in off for name, value in SWITCHES[mechanism].items()}
    changes |= {name: ast.literal_eval(value) for name, value in (each.split("=") for each in settings)}
    with ExitStack() as stack:
        for name, value in changes.items():
            stack.enter_context(mock.patch(f"scmrec.{name}", value))
        yield
