"""Which genes an antibody speaks of."""

import re

import pandas as pd

from scmrec._types import Ints
from scmrec.features.detect._antibody_names import readings
from scmrec.features.detect._antigens import antigens, plain
from scmrec.features.links._table import Lookup


def link_antibodies(antibodies: pd.Index, genes: Lookup) -> tuple[Ints, Ints]:
    """Each pair of an antibody's position and a gene's column, by the likeliest reading that finds a gene."""
    candidates = antibody_genes(antibodies)
    rows, columns = genes.find(candidates["name"])
    found = candidates.iloc[rows]
    is_best = (found["rank"] == found.groupby("position")["rank"].transform("min")).to_numpy()
    return found["position"].to_numpy()[is_best], columns[is_best]


def antibody_genes(antibodies: pd.Index) -> pd.DataFrame:
    """The `position` of each antibody beside each `name` that its gene may have, and that name's `rank`.

    An antibody that the table does not know is taken to be named after its gene.
    """
    rows, table = [], antigens()
    for position, antibody in enumerate(map(str, antibodies)):
        for rank, reading in enumerate(readings(antibody)):
            key = plain(reading)
            names = table.get(key, [reading, key, re.sub("^hla", "hla-", key)])
            rows += [(position, name, rank) for name in names]
            if key in table:
                break
    return pd.DataFrame(rows, columns=["position", "name", "rank"]).astype({"position": "int64"})
