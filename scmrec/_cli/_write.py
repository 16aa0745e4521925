"""The files that a subcommand writes."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec import tl
from scmrec._cli._files import WriteError
from scmrec._cli._report import draw_matching, render_report, save_figure
from scmrec._cli._summary import Summary

# A spreadsheet runs a cell that starts like this as a formula, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)(\s*[-+=@]|[\t\r])")


def write_outputs(drafts: Mapping[str, Path], query: AnnData, reference: AnnData, summary: Summary) -> None:
    """Write each draft that `staged` gave."""
    writers: dict[str, Callable[[Path], object]] = {
        "table": lambda path: write_table(path, _results(query, summary.key)),
        "composition": lambda path: write_table(path, tl.mrec_composition(query, key=summary.key), "sample"),
        "plot": lambda path: save_figure(draw_matching(query, reference, summary), path),
        "report": lambda path: path.write_text(render_report(query, reference, summary), encoding="utf-8"),
        "reference_output": lambda path: write_cells(path, reference),
        "output": lambda path: write_cells(path, query),
    }
    for option in (option for option in writers if option in drafts):
        try:
            writers[option](drafts[option])
        except OSError as error:
            raise _cut_short(drafts[option], error) from error


def write_cells(path: Path, cells: AnnData) -> None:
    """Save as .h5ad whatever could be read from one."""
    for frame in (cells.obs, cells.var, *([] if cells.raw is None else [cells.raw.var])):
        # SeuratDisk leaves names in a column of this title, which anndata reads but keeps for itself.
        frame.columns = frame.rename(columns={"_index": "_index_names"}).columns
    # After a failed write, h5py prints a traceback for each object that it cannot close.
    remarks = StringIO()
    try:
        with redirect_stderr(remarks), anndata.settings.override(allow_write_nullable_strings=True):
            cells.write_h5ad(path)
    except (OSError, RuntimeError) as error:
        raise _cut_short(path, error) from error
    sys.stderr.write(remarks.getvalue())


def write_table(path: Path, table: pd.DataFrame, rows: str = "cell") -> None:
    """Save a table of these `rows`, with all text such that a spreadsheet shows it and does not run it."""
    table = table.apply(lambda column: column if column.dtype.kind in "fiub" else column.map(_as_text))
    table = table.rename(index=_as_text, columns=_as_text)
    table.to_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index_label=rows)


def _results(query: AnnData, key: str) -> pd.DataFrame:
    """The samples, the new columns of `obs`, and then probabilities, imputed genes and positions."""
    written = store.read_result(query, key)["written"]
    sample = store.sample_column(query, key)
    parts = [query.obs[[*([] if sample is None else [sample]), *written["obs"]]]]
    for name in (name for name in written["obsm"] if name != store.label_key(key, "fitted")):
        if isinstance(values := query.obsm[name], np.ndarray):
            values = pd.DataFrame(values, columns=range(1, values.shape[1] + 1))
        if isinstance(values, pd.DataFrame):
            parts.append(values.add_prefix(f"{name}_"))
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1).set_axis(query.obs_names)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _cut_short(draft: Path, error: Exception) -> WriteError:
    if isinstance(error, WriteError):
        return error
    # HDF5 has the system's error number only within a long text.
    number = getattr(error, "errno", None) or next(iter(re.findall(r"errno = (\d+)", str(error))), None)
    cause = os.strerror(int(number)) if number else str(error)
    return WriteError(
        f"Cannot write {draft.name} to {draft.parents[1]}: {cause}. Free some space, or choose another "
        "folder. No output was changed."
    )
