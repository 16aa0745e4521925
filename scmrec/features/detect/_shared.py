"""Which features two sides have in common."""

from itertools import product

import numpy as np
import pandas as pd

from scmrec._types import Ints
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._names import are_symbols, feature_keys
from scmrec.features.io._sparse import column_sums, with_data


def feature_ids(assay: Assay) -> Ints:
    """A number for each of a side's columns, from its name if it has one."""
    keys = feature_keys(assay.names)
    return _ids(keys) if any(keys[:1]) else np.arange(len(keys))


def own_features(assay: Assay) -> tuple[Ints, Ints]:
    """A side's columns and their ids, in an order that does not depend on the file's."""
    return _in_order(feature_ids(assay))


def shared_features(query: Assay, reference: Assay) -> tuple[Ints, Ints, Ints]:
    """The query's and the reference's columns of the features that both name, and their ids.

    The order does not depend on either file's. Where the names match badly, the sides' other lists of
    names are tried too.
    """
    if query.names.equals(reference.names) and any(keys := feature_keys(query.names)):
        columns, ids = _in_order(_ids(keys))
        return columns, columns, ids
    best = np.empty((2, 0), np.intp)
    for names, others in product([query.names, *query.aliases], [reference.names, *reference.aliases]):
        in_query, in_reference = _distinct(names, query), _distinct(others, reference)
        found = in_reference.index.get_indexer(in_query.index)
        if np.count_nonzero(found >= 0) > best.shape[1]:
            best = np.stack([in_query.to_numpy()[found >= 0], in_reference.to_numpy()[found[found >= 0]]])
        if 2 * best.shape[1] > min(len(names), len(others)):
            break
    use_query = are_symbols(query.names) and not are_symbols(reference.names)
    ids = _ids(feature_keys(query.names[best[0]] if use_query else reference.names[best[1]]))
    order = np.lexsort((best[1], ids))
    return best[0, order], best[1, order], ids[order]


def _distinct(names: pd.Index, assay: Assay) -> pd.Series:
    """The column of each name. Of several with one name, that with the most signal stands for it."""
    columns = pd.Series(np.arange(len(names)), feature_keys(names))
    if not columns.index.is_unique:
        signal = column_sums(with_data(assay.sample, np.abs(assay.sample.data)))
        columns = columns.iloc[np.argsort(-signal, kind="stable")]
        columns = columns[~columns.index.duplicated()]
    return columns[columns.index != ""]


def _in_order(ids: Ints) -> tuple[Ints, Ints]:
    columns = np.argsort(ids, kind="stable")
    return columns, ids[columns]


def _ids(keys: pd.Index) -> Ints:
    """A number for each name that is the same in every file and process."""
    return np.asarray(pd.util.hash_array(keys.to_numpy(), categorize=False) >> np.uint64(1), np.int64)
