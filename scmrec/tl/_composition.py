"""The transferred labels, counted in each sample."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import require_memory, require_range
from scmrec._read import read_column, read_samples, read_transferred

UNASSIGNED = "(unassigned)"


def mrec_composition(
    query: AnnData,
    *,
    sample_key: str | None = None,
    labels: str | None = None,
    min_confidence: float = 0.0,
    normalize: bool = True,
    key: str = "mrec",
) -> pd.DataFrame:
    """The share of each transferred label in each sample, and the share that is left unassigned.

    It reads only `obs`, so the query may be a concatenation of queries that were mapped apart.

    Parameters
    ----------
    query
        The query, after `scmrec.tl.mrec_align`.
    sample_key
        The column of `obs` that names the samples. By default, the query's `batch_key` in the alignment;
        without one, all cells are one sample.
    labels
        The reference's column that was transferred, or its name in the query. By default, the first.
    min_confidence
        Cells whose confidence is lower also count as unassigned.
    normalize
        Whether each row sums to 1, and not to the sample's cells.
    key
        The `key_added` of the alignment.

    Returns
    -------
    A row for each sample, and a column for each of the reference's labels and last for `"(unassigned)"`.
    Nothing is written.
    """
    require_range("min_confidence", min_confidence, 0, 1)
    column, given = read_transferred(query, labels, key)
    samples, title = read_samples(query, sample_key, key)
    shape = len(samples.categories), len(given.categories) + 1
    request = f"A table of {shape[0]:,} samples by {shape[1]:,} labels"
    require_memory(16 * shape[0] * shape[1], request, "Name coarser columns with sample_key= and labels=.")
    is_sure = read_column(query, "query", store.confidence_key(key, column)).to_numpy() >= min_confidence
    codes = np.where(is_sure & (given.codes >= 0), given.codes.astype(np.intp), shape[1] - 1)
    counts = np.bincount(np.ravel_multi_index((samples.codes, codes), shape), minlength=shape[0] * shape[1])
    counts = counts.reshape(shape)
    return pd.DataFrame(
        counts / counts.sum(axis=1, keepdims=True) if normalize else counts,
        pd.Index(samples.categories, name=title),
        pd.Index([*given.categories, UNASSIGNED], name=column),
    )
