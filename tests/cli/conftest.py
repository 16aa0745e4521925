import pytest

from scmrec import datasets


@pytest.fixture
def pair():
    return datasets.simulated_rna(150, 200, n_genes=400, n_types=3)


@pytest.fixture(autouse=True)
def folder(pair, tmp_path, monkeypatch):
    """The working folder, with query.h5ad and reference.h5ad."""
    monkeypatch.chdir(tmp_path)
    for name, side in zip(("query", "reference"), pair, strict=True):
        side.write_h5ad(f"{name}.h5ad")
    return tmp_path
