"""Every diffusion method on every kind of AnnData."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from scmrec import pp, tl
from scmrec.datasets import branching_tree

#: Each takes an object and options, and gives the object that holds the result, and the result.
METHODS = {
    "phate": lambda a, **k: (r := tl.phate(a, copy=True, **k), r.obsm["X_phate"]),
    "magic": lambda a, **k: (r := pp.magic(a, copy=True, **k), r.layers["magic"]),
    "genes": lambda a, **k: (r := pp.magic(a, var_names="CD4/8", copy=True, **k), r.obsm["magic"].to_numpy()),
    "sugar": lambda a, **k: (r := pp.sugar(a, **k), r.X),
    "phemd": lambda a, **k: (r := tl.phemd(a, sample_key="sample", **k), r.obsp["distances"]),
    "scattering": lambda a, **k: (r := tl.scattering(a, sample_key="sample", **k), r.X),
    "harmonic": lambda a, **k: (r := tl.harmonic_align(a, a[:], copy=True, **k)[0], r.obsm["X_harmonic"]),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def cells_of(matrix):
    n, d = matrix.shape
    obs = pd.DataFrame({"sample": pd.Categorical(np.arange(n) % 3), "flag": np.arange(n) % 2 == 0})
    var = pd.DataFrame(index=["CD4/8", *(f"gene{i}" for i in range(1, d))])
    return anndata.AnnData(matrix, obs=obs.rename(index=str), var=var)


@pytest.fixture(scope="module")
def counts():
    rates = np.exp(branching_tree(90, n_branches=3, n_features=120).layers["noise_free"] / 5)
    return np.random.default_rng(0).poisson(rates).astype(np.float32)


@every_method
@pytest.mark.parametrize("transform", [np.asarray, np.log1p])
def test_storage_and_threads_change_nothing(method, transform, counts, tmp_path):
    values = transform(counts)
    expected = method(cells_of(values), n_jobs=1)[1]
    assert np.isfinite(expected).all()
    layered = cells_of(np.zeros_like(values))
    layered.layers["given"] = sparse.csc_matrix(values)
    np.testing.assert_allclose(method(layered, layer="given", n_jobs=2)[1], expected, rtol=1e-5)
    cells_of(sparse.csr_matrix(values)).write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    np.testing.assert_allclose(method(backed)[1], expected, rtol=1e-5)
    backed.file.close()


@every_method
@pytest.mark.filterwarnings("ignore:.*[Zz]arr")
def test_results_can_be_saved_and_the_input_stays(method, counts, tmp_path):
    cells = cells_of(sparse.csr_matrix(counts))
    result = method(cells)[0]
    np.testing.assert_array_equal(cells.X.toarray(), counts)
    assert not any([cells.obsm, cells.uns, "magic" in cells.layers])
    assert list(cells.obs.columns) == ["sample", "flag"]
    result.write_h5ad(tmp_path / "result.h5ad")
    result.write_zarr(tmp_path / "result.zarr")
    for saved in (anndata.read_h5ad(tmp_path / "result.h5ad"), anndata.read_zarr(tmp_path / "result.zarr")):
        assert (saved.shape, set(saved.obsm), set(saved.obs)) == (
            result.shape,
            set(result.obsm),
            set(result.obs),
        )


@every_method
@pytest.mark.parametrize("case", ["three", "identical", "duplicates", "outlier", "tiny", "huge", "offset"])
def test_odd_shapes_work_or_are_refused_by_name(method, case):
    points = np.random.default_rng(0).normal(size=(60, 5))
    points = {
        "three": points[:3],
        "identical": points[[0] * 60],
        "duplicates": points[np.maximum(np.arange(60), 20)],
        "outlier": np.r_[points, points[:1] * 1e6],
        "tiny": points * 1e-6,
        "huge": points * 1e6,
        "offset": points + 1e9,
    }[case]
    if case == "identical" and method is METHODS["sugar"]:
        with pytest.raises(ValueError, match="3 different cells"):
            method(cells_of(points))
    else:
        assert np.isfinite(method(cells_of(points))[1]).all()


@pytest.mark.parametrize("change", [lambda x: x * 1e-6, lambda x: x * 1e6, lambda x: x + 1e9])
def test_layouts_ignore_scale_and_offset(change):
    points = branching_tree(100, n_branches=3).X.astype(float)
    for name in ("phate", "harmonic"):
        expected, changed = (METHODS[name](cells_of(x), use_rep="X")[1] for x in (points, change(points)))
        np.testing.assert_allclose(
            changed @ changed.T, expected @ expected.T, atol=0.02 * np.abs(expected).max() ** 2
        )


@every_method
def test_an_empty_cell_is_set_aside(method, counts):
    cells = cells_of(np.r_[counts[:1] * 0, counts])
    cells.obsm["space"] = np.r_[counts[:1, :9] * np.nan, np.log1p(counts[:, :9])]
    for options in ({}, {"use_rep": "space"}):
        found = method(cells, **options)[1]
        assert np.isfinite(found[1:]).all()
        if method in (METHODS["phate"], METHODS["harmonic"]):
            assert np.isnan(found[0]).all()
        elif method not in (METHODS["phemd"], METHODS["scattering"]):
            assert not found[0].any()


@every_method
def test_bad_input_is_refused(method, counts):
    with pytest.raises(KeyError, match="X_pca"):
        method(cells_of(counts), use_rep="X_pca")
    with pytest.raises(KeyError, match="raw"):
        method(cells_of(counts), layer="raw")
    with pytest.raises(ValueError, match="NaN"):
        method(cells_of(np.where(counts == 3, np.nan, counts)))
    with pytest.raises(ValueError, match="no cells"):
        method(cells_of(counts)[:0])


def test_a_view_takes_results_without_its_parent(counts):
    parent = cells_of(counts)
    view = parent[:1]
    tl.phate(view)
    pp.magic(view)
    assert view.obsm["X_phate"].shape == (1, 2)
    np.testing.assert_allclose(view.layers["magic"], counts[:1])
    assert "X_phate" not in parent.obsm
    assert "magic" not in parent.layers
