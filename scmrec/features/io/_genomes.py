"""Names of genomes and chromosomes, as references and pipelines spell them."""

import re
from typing import Any

import numpy as np
import pandas as pd

#: What Cell Ranger puts before every name of a joint reference, padded to one width. Seurat writes `-`.
GENOME = re.compile(
    r"(GRC[hmrz]\d+|hg\d\d|mm(?:9|10|39)|rn\d|mRatBN7|dm\d|ce1\d|danRer\d+|Mmul_?\d+|Sscrofa11|human|mouse)"
    r"(?:\.p?\d+)?(?:[-_](?:20\d\d-A|\d\.\d\.\d|premrna))*[-_.:]+",
    re.IGNORECASE,
)
# RefSeq numbers a genome's chromosomes in a row: the first accession, and the chromosomes from there on.
_REFSEQ_ROWS = (
    (1, [*range(1, 23), "x", "y"]),  # Human, GRCh37 and GRCh38.
    (60925, [*range(1, 23), "x", "y"]),  # Human, T2T-CHM13.
    (67, [*range(1, 20), "x", "y"]),  # Mouse, GRCm38 and GRCm39.
    (12920, ["mt"]),
    (5089, ["mt"]),
)
_ALIASES = {
    f"nc_{first + step:06d}": str(name) for first, names in _REFSEQ_ROWS for step, name in enumerate(names)
} | {"m": "mt"}


def by_genome(names: pd.Index) -> list[pd.Index]:
    """For each genome that stands before some of the names, all names with that one taken off."""
    texts = names.tolist()
    found = [GENOME.match(name) for name in texts]
    return [
        pd.Index(
            [
                name[at.end() :] if at and at[1] == genome else name
                for name, at in zip(texts, found, strict=True)
            ],
            dtype=object,
        )
        for genome in dict.fromkeys(at[1] for at in found if at)
    ]


def plain_chromosomes(names: pd.Series) -> Any:
    """One spelling for each chromosome: `chr1`, `1`, `hg19_chr1` and `NC_000001.11` are the same."""
    codes, spellings = pd.factorize(names)
    texts = pd.Index([str(name).strip() for name in spellings], dtype=object)
    # The chromosomes of two genomes stay apart.
    texts = bare[0] if len(bare := by_genome(texts)) == 1 else texts
    plain = [name.casefold().removeprefix("chr") for name in texts]
    return np.array([_ALIASES.get(name.partition(".")[0], name) for name in plain], dtype=object)[codes]
