"""Each format gives the labels of the same cells as .h5ad, or a refusal that names it."""

import gzip
from importlib.metadata import version
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import io, sparse

from scmrec._cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning:mudata", "ignore:.*zarr", "ignore:Consolidated metadata"
)


def labels_of(query, reference="reference.h5ad"):
    assert main(["align", str(query), str(reference), "--labels", "cell_type", "-o", "out.h5ad"]) == 0
    return anndata.read_h5ad("out.h5ad").obs["mrec_cell_type"].astype(str)


def with_hashtags(cells):
    """Counts by feature, and 10x's table of features, with two antibodies after the genes."""
    counts = sparse.vstack([cells.X.T, np.full((2, cells.n_obs), 500)], "csc").astype(np.int32)
    names = [*cells.var_names, "Hashtag1", "nan"]
    kinds = ["Gene Expression"] * cells.n_vars + ["Antibody Capture"] * 2
    ids = [f"ENSG{i:011d}" for i in range(len(names))]
    return counts, pd.DataFrame({"id": ids, "name": names, "feature_type": kinds})


def as_h5(cells, *, legacy=False):
    counts, features = with_hashtags(cells)
    if legacy:
        counts, features = counts[:-2], features[:-2]
    titles = {"id": "genes", "name": "gene_names"} if legacy else {t: f"features/{t}" for t in features}
    with h5py.File("cells.h5", "w") as file:
        group = file.create_group("GRCh38" if legacy else "matrix")
        for name in ("data", "indices", "indptr", "shape"):
            group[name] = getattr(counts, name)
        group["barcodes"] = np.array(list(cells.obs_names), "S")
        for title, name in titles.items():
            group[name] = np.array(list(features[title]), "S")
    return "cells.h5"


def as_mtx(cells, *, prefix="", suffix=".gz", legacy=False):
    counts, features = with_hashtags(cells)
    if legacy:
        counts, features = counts[:-2], features.iloc[:-2, :2]
    (folder := Path("matrix")).mkdir(exist_ok=True)
    with (gzip.open if suffix else open)(folder / f"{prefix}matrix.mtx{suffix}", "wb") as file:
        io.mmwrite(file, counts)
    for name, table in {
        "genes" if legacy else "features": features,
        "barcodes": cells.obs_names.to_frame(),
    }.items():
        table.to_csv(folder / f"{prefix}{name}.tsv{suffix}", sep="\t", header=False, index=False)
    return folder


def as_one_of_two_samples(cells):
    as_mtx(cells[:5], prefix="GSM1_")
    return as_mtx(cells, prefix="GSM2_") / "GSM2_matrix.mtx.gz"


def as_h5mu(cells, name="rna"):
    """The labels are the MuData's own, and its other modality has more cells, in another order."""
    try:
        import mudata
    except TypeError:
        pytest.skip("This mudata cannot be imported on this Python.")
    others = anndata.AnnData(
        np.ones((cells.n_obs + 1, 2)), pd.DataFrame(index=["extra", *cells.obs_names[::-1]])
    )
    both = mudata.MuData({"prot": others, name: anndata.AnnData(cells.X, cells.obs[[]], cells.var)})
    both.obs["cell_type"] = cells.obs["cell_type"]
    both.write("cells.h5mu")
    return "cells.h5mu"


def as_zarr(cells):
    cells.write_zarr("cells.zarr")
    return "cells.zarr"


def as_seurat_disk(cells):
    """Variable genes scaled in X, and logarithms in raw, whose names are a column called _index."""
    cells = cells.copy()
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    cells.raw = anndata.AnnData(cells.X, var=pd.DataFrame({"names": list(cells.var_names)}).rename(index=str))
    cells = cells[:, : cells.n_vars * 4 // 5].copy()
    cells.X = cells.X.toarray() - cells.X.toarray().mean(axis=0)
    cells.write_h5ad("cells.h5ad")
    with h5py.File("cells.h5ad", "a") as file:
        var = file["raw/var"]
        var.move("_index", "numbers")
        var.move("names", "_index")
        var.attrs.update({"_index": "numbers", "column-order": ["_index"]})
    return "cells.h5ad"


def as_any_name(cells):
    cells.write_h5ad("dataset_1.dat")
    return "dataset_1.dat"


FORMATS = {
    "10x h5": as_h5,
    "10x h5, version 2": lambda cells: as_h5(cells, legacy=True),
    "mtx": as_mtx,
    "mtx, version 2": lambda cells: as_mtx(cells, suffix="", legacy=True),
    "mtx from GEO": lambda cells: as_mtx(cells, prefix="GSM1_"),
    "mtx, one of two": as_one_of_two_samples,
    "h5mu": as_h5mu,
    "h5mu, named": lambda cells: as_h5mu(cells, "SCT") + "/SCT",
    "zarr": as_zarr,
    "SeuratDisk": as_seurat_disk,
    "h5ad by another name": as_any_name,
}


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_a_query_gets_the_labels_of_the_h5ad(pair, save):
    expected = labels_of("query.h5ad")
    assert labels_of(save(pair[0])).to_dict() == expected.to_dict()


@pytest.mark.parametrize("save", [as_h5mu, as_seurat_disk])
def test_a_reference_gives_the_labels_of_the_h5ad(pair, save):
    assert list(labels_of("query.h5ad", save(pair[1]))) == list(labels_of("query.h5ad"))


@pytest.mark.parametrize("save", [as_h5, as_mtx, as_h5mu, as_seurat_disk])
def test_real_cells_get_the_same_labels_from_each_kind_of_file(real_pair, save):
    query, reference, truth = real_pair("batches/pbmc_3k_vs_kang")
    query.obs, query.X = truth[["cell_type"]], sparse.csr_matrix(query.X, dtype=np.float32)
    query.write_h5ad("query.h5ad")
    reference.write_h5ad("reference.h5ad")
    assert (labels_of(save(query)) == labels_of("query.h5ad")).mean() >= 0.99


def test_a_matrix_that_is_not_gzipped_is_read_or_the_cure_is_named(pair, capsys):
    folder = as_mtx(pair[0], suffix="")
    if not version("scanpy").startswith("1.11."):
        assert list(labels_of(folder)) == list(labels_of("query.h5ad"))
    else:
        assert "Run gzip on its three files" in refusal_of(folder, capsys)


def refusal_of(path, capsys):
    assert main(["align", str(path), "reference.h5ad", "-o", "out.h5ad"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert str(path) in line
    return line


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cells.loom", "is a loom file"),
        ("cells.RDS", "is an R object"),
        ("cells.rds.gz", "is an R object"),
        ("cells.h5Seurat", "SeuratDisk::Convert"),
        ("cells.xlsx", "is an Excel workbook"),
        ("cells.csv.gz", "is a table"),
        ("cells.tar.gz", "Unpack it"),
        ("cells.h5ad.gz", "Decompress it"),
        ("cells.h5", "no HDF5 file"),
    ],
)
def test_other_formats_are_refused_by_name(name, cause, capsys):
    Path(name).write_text("anything")
    assert cause in refusal_of(name, capsys)


def test_incomplete_and_ambiguous_inputs_are_refused_with_the_cure(pair, capsys):
    assert "holds 2 matrices. Name one" in refusal_of(as_one_of_two_samples(pair[0]).parent, capsys)
    Path("matrix/GSM1_barcodes.tsv.gz").unlink()
    assert "lacks GSM1_barcodes.tsv.gz" in refusal_of("matrix/GSM1_matrix.mtx.gz", capsys)
    Path("outs/filtered_feature_bc_matrix").mkdir(parents=True)
    assert "Give outs/filtered_feature_bc_matrix" in refusal_of("outs", capsys)
    Path("cut.h5ad").write_bytes(Path("query.h5ad").read_bytes()[:5000])
    assert "damaged or incomplete" in refusal_of("cut.h5ad", capsys)


def test_a_mudata_without_a_plain_choice_lists_its_modalities(pair, capsys):
    assert "holds the modalities" in refusal_of(as_h5mu(pair[0], "SCT"), capsys)
    assert "Did you mean 'SCT'" in refusal_of("cells.h5mu/sct", capsys)
