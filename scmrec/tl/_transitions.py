"""The coupling, summed over groups of cells."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from scmrec import _store as store
from scmrec._checks import per_side, require_choice, require_memory
from scmrec._read import as_groups, read_column
from scmrec.tl._clusters import own_clusters

_UNLABELLED = "(no label)"


def mrec_transitions(
    query: AnnData,
    reference: AnnData,
    *,
    groupby: str | tuple[str | None, str] | None = None,
    normalize: Literal["query", "reference"] | None = "query",
    key: str = "mrec",
) -> pd.DataFrame:
    """The mass that the coupling moves from each group of the query to each group of the reference.

    Parameters
    ----------
    query, reference
        The two data sets, after `scmrec.tl.mrec_align`.
    groupby
        A `(query, reference)` tuple of `obs` columns, such as `("leiden", "cell_type")`. One name is that
        column on both sides, or its transferred copy if the query lacks it. `(None, "cell_type")` takes
        the query's own clusters: its column `leiden`, `louvain` or `seurat_clusters`, or else k-means of its
        own coordinates. By default, the first transferred label against its source.
    normalize
        `"query"` makes each row sum to 1, `"reference"` each column, and None the whole table.
    key
        The `key_added` of the alignment.

    Returns
    -------
    A row for each group of the query and a column for each group of the reference. Cells without a
    label form the group `"(no label)"`. Nothing is written to the objects.
    """
    if normalize is not None:
        require_choice("normalize", normalize, ("query", "reference"))
    coupling = store.read_coupling(query, reference, key)
    own, other = _columns(query, groupby, key)
    columns, in_columns = _groups(read_column(reference, "reference", other), "reference")
    clusters = own_clusters(query, len(columns), key) if own is None else read_column(query, "query", own)
    rows, in_rows = _groups(clusters, "query")
    request = f"A table of {len(rows):,} by {len(columns):,} groups"
    require_memory(16 * len(rows) * len(columns), request, "Group by columns with fewer labels.")
    mass = (in_rows.T @ (coupling @ in_columns)).toarray()
    totals = mass.sum(axis={"query": 1, "reference": 0, None: None}[normalize], keepdims=True)
    return pd.DataFrame(mass / np.where(totals > 0, totals, 1), index=rows, columns=columns)


def aligned_label(query: AnnData, key: str, option: str) -> str:
    """The first column that the alignment transferred, which `option` stands for by default."""
    labels = store.read_result(query, key)["params"]["labels"]
    if not len(labels):
        raise ValueError(f"The alignment was made without labels. Name a column with {option}=.")
    return str(labels[0])


def _columns(query: AnnData, groupby: Any, key: str) -> tuple[str | None, str]:
    if groupby is None:
        label = aligned_label(query, key, "groupby")
        return store.label_key(key, label), label
    own, other = per_side("groupby", groupby)
    if own is None:
        return None, other
    transferred = store.label_key(key, own)
    return (transferred if own not in query.obs and transferred in query.obs else own), other


def _groups(values: Any, side: str) -> tuple[Any, csr_array]:
    """The groups that have cells, and the matrix of cells by groups."""
    labels = as_groups(values, side, _UNLABELLED)
    names, codes = list(labels.categories), labels.codes.astype(np.intp)
    members = csr_array(
        (np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(len(codes), len(names))
    )
    return pd.Index(names, name=values.name), members
