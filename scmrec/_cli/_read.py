"""The files that hold cells, each read by its own library."""

import re
import warnings
from collections.abc import Mapping, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
from anndata import AnnData

from scmrec._checks import per_side, suggest
from scmrec.features.detect._modality import FEATURE_TYPES
from scmrec.features.io._tables import file_format

_FORMATS = "Give an .h5ad or .h5mu file, an AnnData Zarr store, or 10x's .h5 file or matrix folder."
_FROM_R = "an R object", "In R, save it as .h5ad with anndataR or zellkonverter."
_FROM_TABLE = "a table", "Load it with anndata.io.{}, with cells as rows, and save it with .write_h5ad()."
#: For each suffix that is not read, what it is and the way to a format that is.
_UNSUPPORTED = {
    ".loom": ("a loom file", "Load it with anndata.io.read_loom, and save it with .write_h5ad()."),
    ".h5seurat": ("an h5Seurat file", 'In R, run SeuratDisk::Convert(file, dest = "h5ad").'),
    **dict.fromkeys((".rds", ".rdata", ".rda", ".qs"), _FROM_R),
    **dict.fromkeys((".xlsx", ".xls"), ("an Excel workbook", _FROM_TABLE[1].format("read_excel"))),
    **dict.fromkeys((".csv", ".tsv", ".txt"), (_FROM_TABLE[0], _FROM_TABLE[1].format("read_csv"))),
    **dict.fromkeys((".zip", ".tar", ".tgz"), ("an archive", "Unpack it first.")),
    ".cloupe": ("a Loupe file", "Give Cell Ranger's filtered_feature_bc_matrix.h5."),
}
_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")


class _Refusal(ValueError):
    """Says what is wrong with a file, after its path."""


def file_of(path: Path) -> Path:
    """The file behind an input: `cells.h5mu/rna` names one modality of `cells.h5mu`."""
    return path.parent if path.parent.suffix.lower() == ".h5mu" and path.parent.is_file() else path


def read_pair(
    queries: Sequence[Path], reference: Path, preparing: Mapping[str, Any]
) -> tuple[list[AnnData], AnnData, tuple[str, str]]:
    """Both sides, and what was read for each. `mrec_prepare`'s options choose among a MuData's modalities."""
    first, second = per_side("modality", preparing.get("modality", "auto"))
    first = "atac" if first == "auto" and "genes" in preparing and second != "atac" else first
    samples, sources = zip(*(read_cells(path, first) for path in queries), strict=True)
    cells, source = read_cells(reference, second)
    return list(samples), cells, (", ".join(sources), source)


def read_cells(path: Path, modality: str = "auto", *, backed: bool = False) -> tuple[AnnData, str]:
    """The cells, and the path of what was read; of a MuData, that is one `modality`, by default RNA.

    If `backed`, the matrix of an .h5ad file stays on disk.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", anndata.OldFormatWarning)
            warnings.filterwarnings("ignore", "Variable names are not unique")
            if path.is_dir() or _MATRIX.fullmatch(path.name):
                return _read_folder(path), str(path)
            return _read_file(path, "rna" if modality == "auto" else modality, backed)
    except _Refusal as refusal:
        raise ValueError(f"{path} {refusal}") from None
    except MemoryError:
        raise
    except Exception as error:  # A damaged file fails in many ways.
        raise ValueError(f"{path} cannot be read, and may be damaged or incomplete: {error}") from error


def _read_file(path: Path, modality: str, backed: bool) -> tuple[AnnData, str]:
    if unsupported := _UNSUPPORTED.get(file_format(path)):
        raise _Refusal("is {}, which scmrec does not read. {}".format(*unsupported))
    if not h5py.is_hdf5(file_of(path)):
        cure = "Decompress it first." if path.suffix.lower() == ".gz" else _FORMATS
        raise _Refusal(f"cannot be read: it is no HDF5 file. {cure}")
    with h5py.File(file_of(path)) as file:
        if "mod" in file:
            name = _choose(list(file["mod"]), path.name if path != file_of(path) else None, modality)
            return _read_modality(file, name), str(file_of(path) / name)
        is_anndata, has_matrix = "obs" in file, "X" in file
        is_10x = any(isinstance(group, h5py.Group) and "indptr" in group for group in file.values())
    if is_anndata:
        return anndata.read_h5ad(path, backed="r" if backed and has_matrix else None), str(path)
    if not is_10x:
        raise _Refusal(f"is an HDF5 file without a matrix of cells. {_FORMATS}")
    return _scanpy_io().read_10x_h5(path, gex_only=False), str(path)


def _scanpy_io() -> Any:
    """Scanpy's readers, which newer releases keep in `scanpy.io`."""
    import scanpy

    return getattr(scanpy, "io", scanpy)


def _choose(names: list[str], named: str | None, modality: str) -> str:
    if named is not None and named not in names:
        raise _Refusal(f"names no modality of that file. {suggest(named, names)}")
    fitting = [name for name in names if name.casefold() in FEATURE_TYPES.get(modality, ())]
    if named is None and len(fitting or names) != 1:
        raise _Refusal(
            f"holds the modalities {', '.join(names)}. Name one after the path, as in FILE.h5mu/NAME."
        )
    return named or (fitting or names)[0]


def _read_modality(file: h5py.File, name: str) -> AnnData:
    """One modality, with the columns and the UMAP that the MuData keeps for all of them."""
    cells, shared = anndata.io.read_elem(file["mod"][name]), anndata.io.read_elem(file["obs"])
    if shared.index.equals(cells.obs_names):
        rows = np.arange(cells.n_obs)
    elif not shared.index.is_unique or (rows := shared.index.get_indexer(cells.obs_names)).min(initial=0) < 0:
        return cells
    for title in shared.columns:
        if title.removeprefix(f"{name}:") not in cells.obs:
            cells.obs[title] = shared[title].array[rows]
    if "X_umap" in file.get("obsm", ()) and "X_umap" not in cells.obsm:
        cells.obsm["X_umap"] = anndata.io.read_elem(file["obsm/X_umap"])[rows]
    return cells


def _read_folder(path: Path) -> AnnData:
    if (path / "mod").is_dir():
        raise _Refusal(f"is a MuData store. Name one modality, as in {min((path / 'mod').glob('*/'))}.")
    if (path / "obs").is_dir():
        return anndata.read_zarr(path)
    matrices = sorted(
        file for file in (path.iterdir() if path.is_dir() else [path]) if _MATRIX.fullmatch(file.name)
    )
    if len(matrices) > 1:
        raise _Refusal(f"holds {len(matrices)} matrices. Name one, as in {matrices[0]}.")
    if not matrices:
        inside = min(path.glob("filtered_*matrix*"), default=None)
        raise _Refusal(
            f"holds no matrix.mtx and is no Zarr store. {f'Give {inside}.' if inside else _FORMATS}"
        )
    return _read_mtx(matrices[0])


def _read_mtx(matrix: Path) -> AnnData:
    folder, (prefix, _, zipped) = matrix.parent, matrix.name.rpartition("matrix.mtx")
    if (folder / f"{prefix}peaks.bed{zipped}").exists():
        raise _Refusal("is Cell Ranger ATAC's folder. Give the filtered_peak_bc_matrix.h5 beside it.")
    is_legacy = not zipped and (folder / f"{prefix}genes.tsv").exists()
    for name in ("genes" if is_legacy else "features", "barcodes"):
        if not (folder / f"{prefix}{name}.tsv{zipped}").exists():
            raise _Refusal(
                f"lacks {prefix}{name}.tsv{zipped}. A 10x matrix is matrix.mtx.gz, features.tsv.gz and "
                "barcodes.tsv.gz, or, from Cell Ranger 2, matrix.mtx, genes.tsv and barcodes.tsv."
            )
    options = {} if zipped or is_legacy else {"compressed": False}
    if options and "compressed" not in signature(_scanpy_io().read_10x_mtx).parameters:
        raise _Refusal(
            "is not gzipped, which this scanpy needs. Run gzip on its three files, or upgrade scanpy."
        )
    cells = _scanpy_io().read_10x_mtx(folder, prefix=prefix, gex_only=False, make_unique=False, **options)
    # Before 1.12 scanpy takes the fly's gene "nan" for a missing name, which cannot be saved.
    cells.var_names = cells.var_names.fillna("nan")
    return cells
