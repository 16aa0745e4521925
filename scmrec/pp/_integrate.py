"""Any number of batches of one object, in one space."""

from typing import Any

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec._blocks import workers
from scmrec._checks import as_generator, require_choice, require_range, warn
from scmrec._read import (
    Modality,
    as_labels,
    read_batches,
    read_column,
    read_coordinates,
)
from scmrec._types import Bools, Ints, Seed
from scmrec.engine import integrate
from scmrec.features import MODALITIES, prepare_study

# With fewer cells than this, a batch's effect is hard to tell from what makes its cells differ.
_FEW_CELLS = 10


def mrec_integrate(
    adata: AnnData,
    *,
    batch_key: str,
    labels: str | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    modality: Modality = "auto",
    n_comps: int = 50,
    key_added: str = "mrec",
    copy: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> AnnData | None:
    """Put the batches of a study into one space, for neighbours, clusters and UMAP.

    The effects are fitted on a sample of each batch and removed in blocks, so the counts may be sparse,
    backed or a Dask array.

    Parameters
    ----------
    adata
        The cells of all batches.
    batch_key
        The column of `obs` that names each cell's batch.
    labels
        A column of `obs` with cell types, missing (None or NaN) where they are not known. Cells of one label
        are brought together across batches, and cells of different labels are kept apart.
    use_rep
        Your own coordinates: a key of `obsm`, such as `"X_pca"`, or `"X"`. By default the measurements are
        normalised and reduced as in `scmrec.pp.mrec_prepare`.
    layer, modality, n_comps
        How the measurements are read and reduced: see `scmrec.pp.mrec_prepare`.
    key_added
        The prefix of the keys that are written.
    copy
        Return a changed copy, and leave `adata` as it is.
    rng
        A seed or a generator.
    n_jobs
        The number of threads; all cores by default. It never changes the result.

    Returns
    -------
    A copy if `copy`. It replaces an earlier joint space under `key_added`, and writes

    `.obsm["X_mrec"]`
        The integrated coordinates. An empty cell has a row of NaN.
    `.uns["mrec_joint"]`
        The options of the call, under `"params"`.
    """
    store.check_cells(adata)
    require_range("n_comps", n_comps, 1, integer=True)
    require_choice("modality", modality, ("auto", *MODALITIES))
    if use_rep is None and adata.n_vars == 0:
        raise ValueError("adata has no features. Check the filter that made it, or give use_rep=.")
    if use_rep is not None and (layer is not None or modality != "auto"):
        raise ValueError("use_rep= is taken as it is, so layer= and modality= would be ignored. Give one.")
    batches = read_batches(adata, "adata", batch_key)
    codes = None if labels is None else as_labels(read_column(adata, "adata", labels), "adata").codes
    if copy:
        with store.quietly():
            adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    edit, generator = store.open_integration(adata, key_added), as_generator(rng)
    with workers(n_jobs):
        if use_rep is None:
            side = store.read_input(adata, "adata", layer, modality=modality)
            values, quality = prepare_study(side, n_comps, generator)
            name, usable = side.where, ~np.isnan(values[:, 0])
        else:
            name, quality = f"use_rep={use_rep!r}", None
            values, usable = read_coordinates(adata, "adata", use_rep)
        _check_sizes(batches, usable, batch_key)
        joint = integrate(
            name, values, usable, batches=batches.codes, labels=codes, quality=quality, rng=generator
        )
    given = {"batch_key": batch_key, "labels": labels, "use_rep": use_rep, "layer": layer, "rng": rng}
    given |= {"modality": modality, "n_comps": n_comps} if use_rep is None else {}
    store.write_integration(edit, joint, store.as_params(given), key_added)
    return adata if copy else None


def _check_sizes(batches: Any, usable: Bools, batch_key: str) -> None:
    sizes: Ints = np.bincount(batches.codes[usable], minlength=len(batches.categories))
    if (n_batches := np.count_nonzero(sizes)) < 2:
        raise ValueError(
            f"adata.obs[{batch_key!r}] has {'one batch' if n_batches else 'no batch'} whose cells are "
            "not empty, so there is nothing to integrate. Give batch_key= a column with two or more."
        )
    if small := [repr(name) for name in batches.categories[(sizes > 0) & (sizes < _FEW_CELLS)].tolist()]:
        listed = ", ".join(small[:5]) + (f" and {len(small) - 5} more" if small[5:] else "")
        warn(
            f"Batches with fewer than {_FEW_CELLS} cells cannot be corrected reliably: {listed}. Merge each "
            "with a like batch, or remove it."
        )
