"""Which features two sides have in common."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from scmrec._types import Ints
from scmrec.features.detect._antibody_names import comparable_names
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._modality import NUMBERED_PEAK
from scmrec.features.detect._names import are_symbols, feature_keys, glance, share_like
from scmrec.features.io._genes import locate_peaks
from scmrec.features.io._peaks import parse_peaks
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
    lists = [query.names, *query.aliases], [reference.names, *reference.aliases]
    if are_panels := query.modality == reference.modality == "protein":
        lists[0].extend(comparable_names(query.names, reference.names))
        lists[1].extend(comparable_names(reference.names, query.names))
    for tried, (names, others) in enumerate(product(*lists)):
        in_query, in_reference = _distinct(names, query), _distinct(others, reference)
        found = in_reference.index.get_indexer(in_query.index)
        if np.count_nonzero(found >= 0) > best.shape[1]:
            best = np.stack([in_query.to_numpy()[found >= 0], in_reference.to_numpy()[found[found >= 0]]])
        if not (tried or are_panels) and 2 * best.shape[1] > min(len(names), len(others)):
            break
    use_query = are_symbols(query.names) and not are_symbols(reference.names)
    ids = _ids(feature_keys(query.names[best[0]] if use_query else reference.names[best[1]]))
    order = np.lexsort((best[1], ids))
    return best[0, order], best[1, order], ids[order]


def by_coordinates(query: Assay, reference: Assay) -> tuple[Assay, Assay]:
    """Peaks named by where they lie, if both sides say so: one side's `Peak_1` need not be the other's."""
    sides = query, reference
    if query.modality != "atac" or all(len(parse_peaks(glance(side.names))) for side in sides):
        return sides
    first, second = (locate_peaks(side.var, side.names) for side in sides)
    if first is None or second is None:
        return sides
    return _named_after(query, first), _named_after(reference, second)


def numbering_doubts(query: Assay, reference: Assay) -> list[str]:
    """Two lists that each count from the first peak to their own last were called separately."""
    lists = query.names, reference.names
    if len(lists[0]) == len(lists[1]) or any(share_like(names, NUMBERED_PEAK) < 1 for names in lists):
        return []
    numbers = [pd.to_numeric(names.str.extract(r"(\d+)\s*$", expand=False)) for names in lists]
    if any(own.max() > len(own) for own in numbers):
        return []
    return [
        f"The query numbers {len(lists[0]):,} peaks and the reference {len(lists[1]):,}, so {lists[0][0]!r} "
        "may not be the same peak in both. Name them like chr1:100-200, or give both sides' var the columns "
        "chrom, start and end."
    ]


def _named_after(assay: Assay, peaks: pd.DataFrame) -> Assay:
    names = np.full(len(assay.names), "", object)
    names[peaks.index] = list(map("{}:{}-{}".format, peaks["chrom"], peaks["start"], peaks["end"]))
    return replace(assay, names=pd.Index(names, dtype=object))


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
