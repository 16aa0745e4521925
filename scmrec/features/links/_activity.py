"""Gene activity: which peaks count for which genes, and whether the annotation is of the peaks' genome."""

import numpy as np
import pandas as pd

from scmrec._types import Floats
from scmrec.features.io._genomes import plain_chromosomes
from scmrec.features.io._peaks import overlaps

# Bases before a gene's start that count as its promoter: the usual choice for gene activity.
PROMOTER = 2000
# Bases on either side of a gene's start sites that stand in for its body, whose direction is not known.
# Narrower windows lose more accuracy (`benchmarks/peak_genes.py interval`).
_START_WINDOW = 100_000
_SHORTEST_GENE = 10
# Peaks gather within this many bases of where genes start; the background is counted this far away.
_START_WIDTH, _BACKGROUND = 250, 20_000
# Real peaks gather 2 to 6 times on their own genome's starts, and 0.9 to 1.1 times on another's.
_LEAST_GATHERING = 1.3
# With fewer peaks in the background than this, that ratio is noise.
_ENOUGH_PEAKS = 100
_PEAKS_TO_JUDGE = 30_000
# Two builds of one genome have the same large chromosomes, and two species seldom do.
_LARGE_CHROMOSOME = 0.005


def gene_regions(genes: pd.DataFrame) -> pd.DataFrame:
    """Where a peak counts for each gene: its body and promoter, or a window if only its starts are known.

    10x's `interval` spans a gene's start sites, so that many are a base or two long, as no gene is.
    """
    if (genes["end"] - genes["start"]).quantile(0.1) > _SHORTEST_GENE:
        return with_promoters(genes)
    return genes.assign(start=np.maximum(genes["start"] - _START_WINDOW, 0), end=genes["end"] + _START_WINDOW)


def with_promoters(genes: pd.DataFrame) -> pd.DataFrame:
    """Each gene's body and promoter. A gene without a strand gets a promoter at both ends."""
    return genes.assign(
        start=np.maximum(genes["start"] - PROMOTER * (genes["strand"] >= 0), 0),
        end=genes["end"] + PROMOTER * (genes["strand"] <= 0),
    )


def genome_doubts(peaks: pd.DataFrame, genes: pd.DataFrame) -> list[str]:
    """Refuse the genes of another species, and doubt those of another build.

    Names cannot tell, since most genes of the mouse have a human namesake, and nor can overlap, since
    half of any genome is genes. But only on the right genome do peaks gather where genes start.
    """
    genes = genes[~genes.index.duplicated()]
    if _are_tiles(peaks):
        return []
    some = peaks.iloc[:: 1 + len(peaks) // _PEAKS_TO_JUDGE]
    starts = pd.concat([genes[genes["strand"] >= 0]["start"], genes[genes["strand"] <= 0]["end"]])
    near_starts = genes.loc[starts.index].assign(
        start=starts.array - _START_WIDTH, end=starts.array + _START_WIDTH
    )
    if _gather(some, near_starts) or _gather(some, genes):
        return []
    seen = "The peaks lie no more often at the genes' starts than beside them"
    if odd := _unshared_autosomes(peaks, genes):
        raise ValueError(
            f"{seen}, and only one of the two has chromosome {', '.join(odd[:4])}: genes= is of another "
            "species. Give the annotation of the genome that the reads were mapped to."
        )
    return [f"{seen}: genes= may be of another genome build (hg19 against hg38, say) or species."]


def _gather(peaks: pd.DataFrame, places: pd.DataFrame) -> bool:
    """False only if enough peaks show that they do not prefer these places."""
    on, *beside = (
        len(np.unique(overlaps(peaks.assign(start=peaks["start"] + by, end=peaks["end"] + by), places)[0]))
        for by in (0, -_BACKGROUND, _BACKGROUND)
    )
    background = float(np.mean(beside))
    return background < _ENOUGH_PEAKS or on > _LEAST_GATHERING * background


def _are_tiles(peaks: pd.DataFrame) -> bool:
    """Bins of one width on a grid, which lie everywhere alike."""
    width: Floats = (peaks["end"] - peaks["start"]).to_numpy()
    step = int(np.gcd.reduce(np.diff(peaks["start"].to_numpy()))) if len(peaks) > 1 else 0
    return bool(step >= np.median(width) > 0)


def _unshared_autosomes(peaks: pd.DataFrame, genes: pd.DataFrame) -> list[str]:
    shares = [pd.Series(plain_chromosomes(t["chrom"])).value_counts(normalize=True) for t in (peaks, genes)]
    return sorted(
        str(name)
        for own, other in (shares, shares[::-1])
        for name, share in own.items()
        if share > _LARGE_CHROMOSOME and name not in other.index and name not in ("x", "y", "mt")
    )
