"""A fitted model is a value: it can be stored, and applying it changes nothing."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from scmrec import match
from scmrec._inputs import Settings, Side
from scmrec.matchers import sinkhorn
from scmrec.models import batch, fused, gromov
from scmrec.partition import kmeans

SETTINGS = Settings(partitioner=kmeans, matcher=sinkhorn)


def side(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, 300, p=[0.5, 0.3, 0.2])
    values = (np.diag([4, 6, 9]).repeat(4, axis=1)[labels] + rng.standard_normal((300, 12))).astype(
        np.float32
    )
    return Side(values, np.full(300, 1 / 300), "auto", shared=values, labels=labels)


@pytest.mark.parametrize("name", ["batch", "fused", "gromov"])
def test_a_stored_reference_aligns_alike_and_stays_as_it_was(name):
    query, reference, rng = replace(side(1), labels=None), side(2), np.random.default_rng(0)
    if name == "batch":
        fitted = query, batch.fit(reference, batch.common_frame([query, reference], rng), SETTINGS, rng)
    elif name == "fused":
        fitted = *fused.fit([query], rng), *fused.fit([reference], rng), SETTINGS
    else:
        fitted = *gromov.fit([query], SETTINGS, rng), *gromov.fit([reference], SETTINGS, rng), SETTINGS
    align = {"batch": batch.align, "fused": fused.align, "gromov": gromov.align}[name]
    options = {"by_geometry": None} if name == "fused" else {}
    stored = pickle.loads(pickle.dumps(fitted))

    first, again, copied = (
        align(*each, np.random.default_rng(3), **options) for each in (fitted, fitted, stored)
    )

    for other in (again, copied):
        np.testing.assert_allclose(other.x, first.x, atol=1e-4)
        np.testing.assert_allclose(other.y, first.y, atol=1e-4)


def test_positions_are_what_the_caller_says():
    x, y = (side(seed).values[:, ::4] + 1 for seed in (1, 2))
    depths = np.random.default_rng(0).lognormal(0, 1, (300, 1))

    def metric(**options):
        return match(x * depths, y, mode="gromov", metric="auto", quiet=True, **options).notes["metric"]

    assert "cosine" not in metric()
    assert "cosine" in metric(positions=False)
    with pytest.raises(ValueError, match="positions='yes'"):
        metric(positions="yes")
