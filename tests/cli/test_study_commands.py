"""`scmrec reference`, and `scmrec align` with several queries."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

from scmrec import pp
from scmrec._cli import main

FREEZE = ["reference", "reference.h5ad", "--labels", "cell_type", "-o", "atlas.h5ad"]
REST = ["reference.h5ad", "--labels", "cell_type", "-o", "out.h5ad"]


@pytest.fixture
def samples(pair, folder):
    """Two samples, whose cells have the same names, in a.h5ad and b.h5ad."""
    samples = pair[0][:90].copy(), pair[0][90:].copy()
    for name, cells in zip("ab", samples, strict=True):
        cells.obs_names = [f"cell{i}" for i in range(cells.n_obs)]
        cells.write_h5ad(f"{name}.h5ad")
    return samples


def test_the_command_freezes_what_the_function_does(pair, capsys):
    assert main([*FREEZE, "--max-cells", "120", "--rng", "2"]) == 0
    expected, atlas = (
        pp.mrec_reference(pair[1], labels="cell_type", max_cells=120, rng=2),
        anndata.read_h5ad("atlas.h5ad"),
    )
    np.testing.assert_allclose(atlas.obsm["X_mrec"], expected.obsm["X_mrec"], atol=1e-4)
    assert "120 of the 200 cells of reference.h5ad, with 400 features" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--max-cells", "2"], "raise --max-cells and"), (["-o", "reference.h5ad"], "would change the input")],
)
def test_a_refusal_to_freeze_writes_nothing(options, message, folder, capsys):
    before = set(folder.iterdir())
    assert main([*FREEZE, *options]) == 1
    assert message in capsys.readouterr().err
    assert set(folder.iterdir()) == before


def test_files_become_the_samples_of_one_query(pair, samples, capsys):
    pair[1].obsm["X_umap"] = np.ones((200, 2))
    pair[1].write_h5ad("reference.h5ad")
    samples[1].obs["doublet"] = False
    samples[1][:, :40:-1].copy().write_h5ad("b.h5ad")
    outputs = ["--composition", "shares.csv", "--table", "cells.csv", "--report", "report.html", "--umap"]
    assert main(FREEZE) == main(["align", "a.h5ad", "b.h5ad", "atlas.h5ad", *REST[1:], *outputs]) == 0
    query = anndata.read_h5ad("out.h5ad")
    assert query.shape == (150, 359)
    assert list(query.obs_names[[0, 90]]) == ["cell0-a", "cell0-b"]
    assert query.obs["doublet"].isna().sum() == 90
    assert list(query.uns["mrec"]["params"]["batch_key"]) == ["mrec_sample", "none"]
    assert (query.obs["mrec_cell_type"] == query.obs["cell_type"]).mean() > 0.95
    expected = pd.crosstab(query.obs["mrec_sample"], query.obs["mrec_cell_type"], normalize="index")
    np.testing.assert_allclose(pd.read_csv("shares.csv", index_col="sample").iloc[:, :-1], expected)
    titles = list(pd.read_csv("cells.csv").columns)
    assert (titles[1], titles[-3:]) == (
        "mrec_sample",
        ["mrec_cell_type_confidence", "mrec_X_umap_1", "mrec_X_umap_2"],
    )
    assert "Each sample&#x27;s composition" in Path("report.html").read_text(encoding="utf-8")
    assert "samples: 2 in obs['mrec_sample']" in capsys.readouterr().out


def test_samples_are_named_by_their_folders_and_may_hold_earlier_results(samples):
    paths = [f"runs/{name}.1/outs/cells.h5ad" for name in "ab"]
    for name, path in zip("ab", paths, strict=True):
        Path(path).parent.mkdir(parents=True)
        assert main(["align", f"{name}.h5ad", *REST[:-1], path]) == 0
    assert main(["align", *paths, *REST]) == 0
    assert anndata.read_h5ad("out.h5ad").obs["mrec_sample"].value_counts().to_dict() == {"a.1": 90, "b.1": 60}


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("twice", 1, "a.h5ad is given twice"),
        ("detour", 1, "a.h5ad is given twice"),
        ("empty", 1, "b.h5ad has no cells"),
        ("names", 1, "have 0 features in common"),
        ("logged", 1, "a.h5ad holds counts, and b.h5ad holds logarithms"),
        ("narrow", 3, "only those are used of the 400 in a.h5ad"),
    ],
)
def test_files_that_do_not_go_together_are_named(samples, fault, status, message, capsys):
    other = samples[1][: 0 if fault == "empty" else None, : 100 if fault == "narrow" else None].copy()
    other.var_names = other.var_names + "x" * (fault == "names")
    other.X = other.X.log1p() if fault == "logged" else other.X
    other.write_h5ad("b.h5ad")
    second = {"twice": "a.h5ad", "detour": f"../{Path.cwd().name}/a.h5ad"}.get(fault, "b.h5ad")
    assert main(["align", "a.h5ad", second, *REST, "--strict"]) == status
    assert message in capsys.readouterr().err
    assert not Path("out.h5ad").exists()


def test_scaled_files_are_compared_by_their_raw_values(samples, capsys):
    def write(cells, genes, path):
        cells.raw = cells.copy()
        cells = cells[:, genes].copy()
        cells.X = cells.X.toarray() - cells.X.toarray().mean(axis=0)
        cells.write_h5ad(path)

    write(samples[0], slice(0, 200), "a.h5ad")
    write(samples[1], slice(150, 350), "b.h5ad")
    assert main(["align", "a.h5ad", "b.h5ad", *REST, "--strict"]) == 0
    assert "400 shared features" in capsys.readouterr().out
    samples[1].X = samples[1].X.log1p()
    write(samples[1], slice(0, 200), "b.h5ad")
    assert main(["align", "a.h5ad", "b.h5ad", *REST]) == 1
    assert "a.h5ad holds scaled values with counts in raw.X, and b.h5ad" in capsys.readouterr().err


def test_flags_and_numbered_clusters_keep_their_types(samples):
    samples[0].obs["doublet"] = False
    for cells, name in zip(samples, "ab", strict=True):
        cells.obs["cluster"] = pd.Categorical(np.arange(cells.n_obs) // 30)
        cells.write_h5ad(f"{name}.h5ad")
    assert main(["align", "a.h5ad", "b.h5ad", *REST]) == 0
    obs = anndata.read_h5ad("out.h5ad").obs
    assert list(obs["cluster"].cat.categories) == [0, 1, 2]
    assert (obs["doublet"].dtype, obs["doublet"].sum()) == ("boolean", 0)


def test_no_sample_is_called_doubtful_without_a_doubtful_cell(pair, capsys):
    pair[1][::2].copy().write_h5ad("a.h5ad")
    pair[1][1::2].copy().write_h5ad("b.h5ad")
    assert main(["align", "a.h5ad", "b.h5ad", *REST]) == 0
    assert "samples: 2 in obs['mrec_sample']\n" in capsys.readouterr().out
