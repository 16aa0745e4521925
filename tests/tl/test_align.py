import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import scmrec
from scmrec.tl import mrec_align, mrec_transfer

TYPES = np.array(["B", "CD4/CD8 T", "γδ T"])


def side(n, seed):
    rng = np.random.default_rng(seed)
    types = rng.integers(3, size=n)
    adata = AnnData((20 * np.eye(3)[types] + rng.normal(size=(n, 3))).astype(np.float32))
    adata.obs_names = [f"s{seed}-{i}" for i in range(n)]
    adata.var_names = ["a", "b/c", "d"]
    adata.obs["cell_type"] = pd.Categorical(TYPES[types])
    return adata


@pytest.fixture
def pair():
    return side(90, 1), side(120, 2)


def align(query, reference, **options):
    return mrec_align(
        query, reference, **{"labels": "cell_type", "use_rep": "X", "mode": "wasserstein", **options}
    )


def state(adata):
    return adata.obs.to_csv(), {key: id(value) for key, value in adata.obsm.items()}, repr(adata.uns)


def test_the_label_is_the_vote_of_the_stored_coupling(pair):
    query, reference = pair
    reference.obs["noisy"] = pd.Categorical(np.random.default_rng(0).choice(["x", "y", None], 120))
    reference.uns["noisy_colors"] = ["red", "blue"]
    align(query, reference, labels=["cell_type", "noisy"], probabilities=True)
    plan = query.obsm["mrec_coupling"].toarray()
    votes = plan @ pd.get_dummies(reference.obs["noisy"]).to_numpy()
    np.testing.assert_array_equal(
        query.obs["mrec_noisy"].cat.codes, np.where(votes.any(1), votes.argmax(1), -1)
    )
    assert (query.obs["mrec_cell_type"] == query.obs["cell_type"]).all()
    assert list(query.obs["mrec_match"]) == list(reference.obs_names[plan.argmax(axis=1)])
    assert query.uns["mrec_noisy_colors"] == ["red", "blue"]
    shares = query.obsm["mrec_cell_type_probabilities"]
    assert list(shares.columns) == ["B", "CD4_CD8 T", "γδ T"]
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(
    "relabel",
    [
        lambda c: c.astype(object),
        lambda c: c.astype("string"),
        lambda c: c.cat.codes.astype(int) * 10,
        lambda c: c.cat.codes.astype(float).where(np.arange(120) % 7 > 0),
        lambda c: c.cat.codes.astype("Int64").where(np.arange(120) % 7 > 0),
        lambda c: c.cat.add_categories("unused").cat.as_ordered(),
        lambda c: c.cat.rename_categories([1, "two", 3.5]),
        lambda c: c == "B",
    ],
)
def test_labels_of_any_type_are_transferred_and_saved(pair, relabel, tmp_path):
    query, reference = pair
    reference.obs["kind"] = relabel(reference.obs["cell_type"])
    align(query, reference, labels="kind")
    expected = reference.obs.dropna().groupby("cell_type", observed=True)["kind"].first()
    wanted = [str(value).removesuffix(".0") for value in expected[query.obs["cell_type"]]]
    query.write_h5ad(tmp_path / "query.h5ad")
    assert [str(value) for value in anndata.read_h5ad(tmp_path / "query.h5ad").obs["mrec_kind"]] == wanted


def test_doubtful_cells_stay_unassigned_and_the_others_keep_their_label(pair):
    query, reference = pair
    reference.obs["coin"] = pd.Categorical(np.random.default_rng(0).choice(["x", "y"], 120))
    align(query, reference, labels=None)
    mrec_transfer(query, reference, obs="coin")
    before = query.obs.copy()
    threshold = before["mrec_coin_confidence"].median()
    mrec_transfer(query, reference, obs="coin", min_confidence=threshold)
    sure = before["mrec_coin_confidence"] >= threshold
    assert 0 < sure.sum() < 90
    pd.testing.assert_series_equal(query.obs["mrec_coin"], before["mrec_coin"].where(sure))


def test_a_rerun_deletes_what_it_wrote_and_nothing_else(pair):
    query, reference = pair
    query.obs["mrec_mine"] = 1
    align(query, reference, key_added="other")
    align(query, reference, probabilities=True)
    mrec_transfer(query, reference, obsm="X", var_names="a")
    align(query, reference, labels=None)
    ours = {name for name in [*query.obs, *query.obsm] if name.startswith("mrec")}
    assert ours == {"mrec_mine", "mrec_match", "mrec_novelty", "mrec_agreement", "mrec_coupling"}
    assert {"other_cell_type", "other_coupling", "X_other"} <= {*query.obs, *query.obsm}


def test_serving_as_a_reference_keeps_an_objects_own_result(pair):
    query, reference = pair
    align(query, reference)
    align(reference, query)
    reference.obs["again"] = reference.obs["cell_type"]
    mrec_transfer(query, reference, obs="again")
    assert (query.obs["mrec_again"] == query.obs["mrec_cell_type"]).all()


def test_copies_and_views_leave_the_original_alone(pair):
    query, reference = pair
    align(query, reference, labels=None)
    before = state(query), state(reference)
    copied, _ = align(query, reference, copy=True)
    view = query[:40]
    align(view, reference[10:])
    assert "mrec_cell_type" in copied.obs
    assert "mrec_cell_type" in view.obs
    assert (state(query), state(reference)) == before


def test_the_joint_space_shares_no_memory_with_the_input(pair):
    align(*pair, correct=False)
    assert not any(np.shares_memory(adata.obsm["X_mrec"], adata.X) for adata in pair)


def test_features_of_x_are_compared_by_name(pair):
    query, reference = pair
    query = query[:, ::-1].copy()
    align(query, reference)
    assert (query.obs["mrec_cell_type"] == query.obs["cell_type"]).all()
    query.var_names = ["u", "v", "w"]
    with pytest.raises(ValueError, match="var_names differ"):
        align(query, reference)


def test_cells_of_weight_zero_take_no_part(pair):
    query, reference = pair
    query.obs["w"], reference.obs["w"] = np.arange(90) % 3, np.arange(120) % 2
    align(query, reference, weights="w")
    plan, left_out = query.obsm["mrec_coupling"].toarray(), query.obs[query.obs["w"] == 0]
    np.testing.assert_allclose(plan.sum(axis=1), query.obs["w"] / 90)
    assert not plan[:, ::2].any()
    assert left_out[["mrec_match", "mrec_cell_type"]].isna().all(axis=None)
    assert not left_out["mrec_cell_type_confidence"].any()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"labels": "celltype"}, KeyError, "Did you mean 'cell_type'"),
        ({"labels": "match"}, ValueError, "keeps for itself"),
        ({"labels": "taken"}, ValueError, "no record of writing it"),
        ({"labels": ["a/b", "a_b"]}, ValueError, "both be stored"),
        ({"labels": "depth"}, ValueError, "fractions"),
        ({"labels": "nothing"}, ValueError, "missing for every cell"),
        ({"use_rep": None}, ValueError, "mrec_prepare"),
        ({"use_rep": "X_pca"}, KeyError, "query.obsm"),
        ({"mode": "auto"}, ValueError, "cannot know"),
        ({"anchors": "guess"}, ValueError, "Did you mean 'B'"),
        ({"anchors": "guess", "labels": None}, ValueError, "labels="),
        ({"min_confidence": 80}, ValueError, "out of range"),
        ({"matcher": lambda problem: None}, ValueError, "invalid plan"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(pair, options, error, message):
    query, reference = pair
    align(query, reference)
    for name in ("match", "taken", "a/b", "a_b"):
        reference.obs[name] = reference.obs["cell_type"]
    reference.obs["depth"], reference.obs["nothing"] = 0.5, None
    query.obs["mrec_taken"], query.obs["guess"] = 0, ["b"] + [None] * 89
    before = state(query), state(reference)
    with pytest.raises(error, match=message):
        align(query, reference, **options)
    assert (state(query), state(reference)) == before


@pytest.mark.parametrize("n_writes", [0, 3, 8, 10])
def test_an_interrupt_while_writing_changes_nothing(pair, monkeypatch, n_writes):
    query, reference = pair
    align(query, reference, labels=None, rng=1)
    before = state(query), state(reference)
    write, count = scmrec._store._edit._set, iter(range(10**6))

    def interrupted(*arguments):
        write(*arguments)
        if next(count) == n_writes:
            raise KeyboardInterrupt

    monkeypatch.setattr(scmrec._store._edit, "_set", interrupted)
    with pytest.raises(KeyboardInterrupt):
        align(query, reference)
    assert (state(query), state(reference)) == before


def test_numbers_are_averaged_by_the_coupling(pair):
    query, reference = pair
    reference.obs["age"] = np.arange(120)
    reference.obsm["place"] = pd.DataFrame(reference.X[:, :2], reference.obs_names, ["x", "y"])
    align(query, reference)
    mrec_transfer(query, reference, obs="age", obsm="place", var_names=["d", "b/c"])
    shares = query.obsm["mrec_coupling"].toarray() * 90
    np.testing.assert_allclose(query.obs["mrec_age"], shares @ np.arange(120))
    np.testing.assert_allclose(query.obsm["mrec_place"][["x", "y"]], shares @ reference.X[:, :2], atol=1e-4)
    np.testing.assert_allclose(
        query.obsm["mrec_imputed"][["d", "b_c"]], shares @ reference.X[:, [2, 1]], atol=1e-4
    )


def test_smoothing_removes_noise_and_keeps_the_signal(pair):
    query, reference = pair
    reference.obsm["noisy"] = reference.X[:, :1] + 5 * np.random.default_rng(0).normal(size=(120, 1))
    align(query, reference, balance=1)
    errors = []
    for smooth in (False, True):
        mrec_transfer(query, reference, obsm="noisy", smooth=smooth)
        errors.append(np.abs(query.obsm["mrec_noisy"] - query.X[:, :1]).mean())
    assert errors[1] < 0.85 * errors[0]


def test_an_imputation_that_cannot_fit_is_refused_with_its_size(pair, monkeypatch):
    align(*pair)
    monkeypatch.setattr("scmrec._checks.memory_limit", lambda: 1000)
    with pytest.raises(MemoryError, match="90 cells by 3 columns needs"):
        mrec_transfer(*pair, var_names=pair[1].var_names)
