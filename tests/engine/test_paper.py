"""What the paper claims, and that every black box fits every other."""

from itertools import product

import numpy as np
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import scmrec
from scmrec import metrics
from scmrec.matchers import MATCHERS, Semidefinite, exact
from scmrec.partition import PARTITIONERS, fit_parts

SEEDS = st.integers(0, 2**32 - 1)
# No two distances between these are alike, and all are far above a cluster's diameter.
CENTRES = np.array([[0, 0, 0], [30, 0, 0], [0, 50, 0], [20, 30, 80]], float)


def seeded(n_examples):
    return settings(max_examples=n_examples, derandomize=True, deadline=None, database=None)


def clusters(size, rng, n_clusters=4):
    types = rng.permutation(size * n_clusters) % n_clusters
    return CENTRES[types] + rng.uniform(-1, 1, (len(types), 3)), types


def rotation(rng):
    return np.linalg.qr(rng.normal(size=(3, 3)))[0]


def farthest_first(points, n_parts, rng):
    centres = [rng.integers(len(points))]
    while len(centres) < n_parts:
        centres.append(cdist(points, points[centres]).min(axis=1).argmax())
    return cdist(points, points[centres]).argmin(axis=1)


def own_matcher(problem):
    return exact(problem)


@pytest.mark.parametrize("mode", ["wasserstein", "gromov", "fused"])
@pytest.mark.parametrize(
    ("partitioner", "matcher"), list(product([*PARTITIONERS, "own"], [*MATCHERS, "own"]))
)
def test_every_partitioner_works_with_every_matcher(mode, partitioner, matcher):
    if matcher == "sdp":
        pytest.importorskip("cvxpy")
    rng = np.random.default_rng(0)
    (x, x_types), (y, y_types) = clusters(20, rng, 3), clusters(16, rng, 3)
    options = {
        "mode": mode,
        "metric": "euclidean",
        "partitioner": {"own": farthest_first}.get(partitioner, partitioner),
        "matcher": {"own": own_matcher, "sdp": Semidefinite(max_points=6)}.get(matcher, matcher),
        "leaf_size": 16,
    }
    matching = scmrec.match(x, y, shared=(x, y) if mode == "fused" else None, balance=1, **options)
    assert np.abs(matching.coupling.sum(axis=0) - 1 / len(y)).sum() < 1e-4
    assert metrics.label_accuracy(y_types[matching.mapping], x_types) >= 0.95

    query, reference = AnnData(x), AnnData(y, obs={"type": y_types})
    scmrec.tl.mrec_align(query, reference, labels="type", use_rep="X", **options)
    assert metrics.label_accuracy(query.obs["mrec_type"], x_types) >= 0.95


@pytest.mark.parametrize("mode", ["wasserstein", "gromov"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda p: 0 * p, "mass is 0"),
        (lambda p: p * np.nan, "NaN"),
        (lambda p: p[1:], "shape"),
        (np.negative, "negative"),
    ],
)
def test_an_invalid_plan_is_refused_with_its_fault(mode, spoil, cause):
    x, _ = clusters(10, np.random.default_rng(0))
    with pytest.raises(ValueError, match=f"invalid plan.*{cause}"):
        scmrec.match(x, x, mode=mode, matcher=lambda problem: spoil(np.outer(problem.a, problem.b)))


@seeded(25)
@given(SEEDS, st.sampled_from(sorted(PARTITIONERS)), st.integers(2, 12))
def test_proposition_3_1_the_derived_relation_adds_at_most_4r(seed, partitioner, n_parts):
    rng = np.random.default_rng(seed)
    x, y = clusters(10, rng)[0], clusters(12, rng)[0][:, :2]

    def retract(points):
        parts = fit_parts(PARTITIONERS[partitioner], points.astype(np.float32), n_parts, rng)
        chosen = points[cdist(parts.centres, points).argmin(axis=1)]
        return chosen, parts.labels, np.linalg.norm(points - chosen[parts.labels], axis=1).max()

    (x_chosen, f, x_radius), (y_chosen, g, y_radius) = retract(x), retract(y)
    coarse = scmrec.match(x_chosen, y_chosen, mode="gromov", matcher="exact", balance=1, recursive=False)
    relation = coarse.coupling.toarray() > 0
    before = metrics.worst_distortion(relation, x_chosen, y_chosen)
    after = metrics.worst_distortion(relation[np.ix_(f, g)], x, y)
    assert after < before + 4 * max(x_radius, y_radius)


@seeded(12)
@given(SEEDS, st.integers(3, 4), st.integers(5, 150), st.integers(5, 150), st.sampled_from([1, "auto"]))
def test_proposition_3_4_separated_clusters_are_permuted(seed, n_clusters, x_size, y_size, balance):
    rng = np.random.default_rng(seed)
    (x, x_types), (y, y_types) = clusters(x_size, rng, n_clusters), clusters(y_size, rng, n_clusters)
    matching = scmrec.match(x, y @ rotation(rng), mode="gromov", balance=balance, quiet=True, rng=seed)
    np.testing.assert_array_equal(y_types[matching.mapping], x_types)
    assert matching.coupling.toarray()[x_types[:, None] == y_types].sum() > 0.99


@seeded(6)
@given(SEEDS, st.floats(-6, 6), st.floats(-6, 6))
def test_gromov_mode_ignores_each_sides_rotation_and_scale(seed, x_power, y_power):
    rng = np.random.default_rng(seed)
    y = clusters(40, rng)[0] + 4 * rng.normal(size=(160, 3))
    x = rng.permutation(y) + 0.05 * rng.normal(size=y.shape)
    plain = scmrec.match(x, y, mode="gromov")
    moved = scmrec.match(
        10**x_power * x @ rotation(rng), 10**y_power * (y @ rotation(rng) + 9), mode="gromov"
    )
    assert np.mean(moved.mapping == plain.mapping) >= 0.98
    assert moved.distortion == pytest.approx(plain.distortion, abs=0.005)


@seeded(12)
@given(SEEDS, st.floats(-6, 6), st.sampled_from([{}, {"balance": 1}, {"correct": False}]))
def test_wasserstein_mode_ignores_a_joint_rotation_and_scale(seed, power, options):
    rng = np.random.default_rng(seed)
    x, y = (clusters(size, rng)[0] + 4 * rng.normal(size=(4 * size, 3)) for size in (40, 50))
    move = 10**power * rotation(rng)
    plain = scmrec.match(x, y, mode="wasserstein", **options)
    moved = scmrec.match(x @ move, y @ move, mode="wasserstein", **options)
    assert np.mean(moved.mapping == plain.mapping) >= 0.98
    assert moved.distortion / 10**power == pytest.approx(plain.distortion, rel=0.01)
