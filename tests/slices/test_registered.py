"""What a registration stores, what works over it, and what it refuses."""

import re
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import scmrec
from scmrec import AlignmentWarning, pl, pp, tl
from scmrec._cli import main
from scmrec.datasets import simulated_slices


def gaps(query, reference):
    return KDTree(reference.obsm["spatial"]).query(query.obsm["true_spatial"])[0]


def test_cells_outside_the_overlap_have_low_agreement_and_confidence(registered):
    obs, apart = registered[0].obs, gaps(*registered)
    assert obs["mrec_agreement"][apart < 100].mean() > 0.85
    assert obs[["mrec_agreement", "mrec_cell_type_confidence"]][apart > 400].max().max() < 0.1


def test_tissue_that_differs_has_lower_agreement():
    query, reference = simulated_slices(6000, 6000, n_genes=120, overlap=1)
    lesion = np.linalg.norm(query.obsm["true_spatial"], axis=1) < 700
    values = query.X.toarray()
    values[lesion] = np.random.default_rng(0).permutation(values[query.obsm["true_spatial"][:, 0] > 2000])[
        np.arange(lesion.sum()) % 400
    ]
    query.X = values
    tl.mrec_register(query, reference)
    agreement = query.obs["mrec_agreement"]
    assert agreement[lesion].mean() < agreement[~lesion].mean() - 0.2


def test_alpha_trades_nearness_against_likeness(pair):
    def match(alpha):
        query, reference = tl.mrec_register(*pair, labels="cell_type", alpha=alpha, copy=True)
        np.testing.assert_allclose(query.obsm["mrec_coupling"].sum(axis=1), 1 / 1500)
        tl.mrec_transfer(query, reference, obsm="spatial")
        query = query[gaps(query, reference) < 100]
        distance = np.linalg.norm(query.obsm["mrec_spatial"] - query.obsm["mrec_registered"], axis=1).mean()
        return distance, (query.obs["mrec_cell_type"] == query.obs["cell_type"]).mean()

    (far, best), (middle, good), (near, worst) = map(match, (0, 0.5, 1))
    assert near < middle < 250 < far
    assert worst + 0.1 < good < best


def test_the_result_does_not_depend_on_threads_or_labels(pair, registered):
    for n_jobs in (1, 3):
        query, _ = tl.mrec_register(*pair, n_jobs=n_jobs, copy=True)
        np.testing.assert_array_equal(query.obsm["mrec_registered"], registered[0].obsm["mrec_registered"])
        assert (query.obsm["mrec_coupling"] != registered[0].obsm["mrec_coupling"]).nnz == 0
    assert not pair[0].uns


def test_an_empty_cell_is_moved_but_not_matched(pair, error):
    query, reference = pair
    query.X = query.X.multiply(np.arange(1500)[:, None] >= 100).tocsr()
    tl.mrec_register(query, reference, labels="cell_type")
    assert error(query[:100]) < 0.015
    assert query.obs["mrec_cell_type"].isna().tolist() == [True] * 100 + [False] * 1400


def test_own_coordinates_may_be_wide_and_sparse(pair, error):
    tl.mrec_register(*pair, use_rep="X")
    assert error(pair[0]) < 0.03


def test_the_stored_matrix_moves_points_and_goes_with_the_registration(registered, tmp_path):
    registered[0].write_h5ad(tmp_path / "q.h5ad")
    query, corners = anndata.read_h5ad(tmp_path / "q.h5ad"), np.array([[[0, 0], [0, 9]], [[9, 0], [9, 9]]])
    matrix = query.uns["mrec"]["transform"]["matrix"]
    np.testing.assert_allclose(
        tl.mrec_transform_points(query, corners), corners @ matrix[:2, :2].T + matrix[:2, 2]
    )
    with pytest.raises(ValueError, match="2 axes"):
        tl.mrec_transform_points(query, np.zeros((4, 3)))
    pp.mrec_prepare(query, registered[1])
    tl.mrec_align(query, registered[1])
    assert "mrec_registered" not in query.obsm
    with pytest.raises(KeyError, match="no registration"):
        tl.mrec_transform_points(query, corners)


def set_positions(change):
    return lambda query: query.obsm.update(spatial=change(query.obsm["spatial"]))


def with_gaps(positions):
    table = pd.DataFrame(positions, "query_" + pd.RangeIndex(1500).astype(str)).astype("Float64")
    table.iloc[4, 0], table.iloc[7, 1] = pd.NA, np.inf
    return table


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda query: query.obsm.pop("spatial"), {}, "'spatial' is not in query.obsm.*spatial_key="),
        (set_positions(with_gaps), {}, r"2 of 1,500 cells \('query_4', 'query_7'\)"),
        (set_positions(lambda x: x[:, :1]), {}, "2 or 3 columns"),
        (set_positions(lambda x: np.c_[x, x[:, 0]]), {}, "3 columns, and the reference's 2"),
        (set_positions(lambda x: np.full(x.shape, "a")), {}, "more than numbers"),
        (set_positions(np.zeros_like), {}, "only 1 distinct positions"),
        (lambda query: setattr(query, "var_names", "x" + query.var_names + "x"), {}, "share 0 features"),
        (lambda query: query.obsm.update(mrec_registered=np.ones((1500, 2))), {}, "no record of writing"),
        (lambda query: None, {"transform": "affine"}, "'rigid'"),
        (lambda query: None, {"mirror": "yes"}, "True, False"),
        (lambda query: None, {"alpha": 2}, "from 0 to 1"),
        (lambda query: None, {"use_rep": ("spatial", "X")}, "one space"),
        (lambda query: None, {"use_rep": "X", "layer": "counts"}, "no effect"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(pair, spoil, options, message):
    spoil(pair[0])
    before = repr(pair)
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        tl.mrec_register(*pair, **options)
    assert repr(pair) == before


@pytest.mark.parametrize("flaw", ["collinear", "identical"])
def test_slices_without_a_pattern_warn_and_a_warning_as_error_stores_nothing(pair, flaw):
    for side in pair:
        if flaw == "collinear":
            side.obsm["spatial"] = np.outer(np.arange(1500), [1, 2])
        else:
            side.X = np.ones(side.shape, np.float32)
    with pytest.raises(AlignmentWarning, match="unrelated"):
        tl.mrec_register(*pair)
    assert not pair[0].uns


def test_the_plot_shows_both_slices_before_and_after_to_scale(registered):
    query, reference = registered
    reference.obs["cell_type"] = reference.obs["cell_type"].cat.rename_categories({"type 1": "$^$"})
    panels = pl.mrec_registration(query, reference, color="cell_type", title="$^$", show=False)
    panels[0].figure.canvas.draw()
    for panel, name in zip(panels, ("spatial", "mrec_registered"), strict=True):
        for drawn, given in zip(
            panel.collections, (reference.obsm["spatial"], query.obsm[name]), strict=True
        ):
            np.testing.assert_allclose(np.sort(drawn.get_offsets().data, axis=0), np.sort(given, axis=0))
        unit = np.diff(panel.transData.transform([[0, 0], [1, 1]]), axis=0)[0]
        assert unit[0] == pytest.approx(unit[1], rel=0.01)
    with pytest.raises(ValueError, match="two axes"):
        pl.mrec_registration(query, reference, ax=panels[0])
    with pytest.raises(ValueError, match="from 0 to 1"):
        pl.mrec_registration(query, reference, dimensions=(0, 2))
    plt.close("all")


def test_the_manual_s_series_is_stacked_in_one_frame():
    page = (Path(__file__).parents[2] / "docs/slices.md").read_text(encoding="utf-8")
    (code,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "pairwise" in code)
    tissue, _ = simulated_slices(4500, 10, n_genes=120, overlap=1)
    slices = [tissue[start::3].copy() for start in range(3)]
    slices[0].obsm["spatial"], slices[2].obsm["spatial"] = (
        slices[0].obsm["true_spatial"],
        -slices[2].obsm["spatial"],
    )
    exec(code, names := {"slices": slices, "scmrec": scmrec})
    stack = names["stack"]
    assert np.median(np.abs(stack.obsm["spatial_3d"][:, :2] - stack.obsm["true_spatial"])) < 40
    assert len(set(stack.obsm["spatial_3d"][:, 2])) == 3


def test_the_command_registers_two_files(pair, error, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pair[0].obsm["xy"] = pair[0].obsm.pop("spatial")
    for name, side in zip("qr", pair, strict=True):
        side.write_h5ad(f"{name}.h5ad")
    command = ["register", "q.h5ad", "r.h5ad", "--labels", "region", "-o", "o.h5ad", "--strict"]
    assert main(command) == 1
    assert "--spatial-key" in capsys.readouterr().err
    command += ["--query-spatial-key", "xy"]
    assert main([*command, "--mirror", "true"]) == 3
    assert not Path("o.h5ad").exists()
    assert main([*command, "--table", "t.csv", "--plot", "p.svg"]) == 0
    assert "rigid, not mirrored" in capsys.readouterr().out
    query = anndata.read_h5ad("o.h5ad")
    assert error(query) < 0.015
    np.testing.assert_allclose(pd.read_csv("t.csv")["mrec_registered_2"], query.obsm["mrec_registered"][:, 1])
    assert "before" in Path("p.svg").read_text()
