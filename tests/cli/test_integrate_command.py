import anndata
import numpy as np
import pytest

from scmrec import pp
from scmrec._cli import main

INTEGRATE = ["integrate", "study.h5ad", "-o", "out.h5ad"]


@pytest.fixture(autouse=True)
def cells(pair, folder):
    cells = anndata.concat(pair, label="run", index_unique="-")
    cells.obs["uneven"] = np.arange(cells.n_obs) < 3
    cells.write_h5ad("study.h5ad")
    return cells


def test_the_command_gives_the_function_s_result(cells, capsys):
    assert (
        main([*INTEGRATE, "--batch-key", "run", "--labels", "cell_type", "--key-added", "k", "--rng", "3"])
        == 0
    )
    pp.mrec_integrate(cells, batch_key="run", labels="cell_type", rng=3)
    np.testing.assert_array_equal(anndata.read_h5ad("out.h5ad").obsm["X_k"], cells.obsm["X_mrec"])
    assert "350 cells of study.h5ad, from 2 batches, in obsm['X_k']" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--batch-key", "runs"], 1, "Did you mean 'run'"),
        (["--batch-key", "uneven", "--strict"], 3, "fewer than"),
    ],
)
def test_a_refusal_writes_nothing(options, status, message, folder, capsys):
    before = set(folder.iterdir())
    assert main([*INTEGRATE, *options]) == status
    assert message in capsys.readouterr().err
    assert set(folder.iterdir()) == before


def test_the_batch_key_is_required(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(INTEGRATE)
    assert "--batch-key and -o are required" in capsys.readouterr().err


def test_align_takes_the_query_s_samples():
    options = ["--query-batch-key", "run", "--labels", "cell_type", "-o", "out.h5ad"]
    assert main(["align", "study.h5ad", "reference.h5ad", *options]) == 0
    assert list(anndata.read_h5ad("out.h5ad").uns["mrec"]["params"]["batch_key"]) == ["run", "none"]
