"""What a run found, in a biologist's terms: cells for each label, the doubtful share, and a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec import tl
from scmrec._checks import warn
from scmrec._cli._options import SIDES, in_flags

#: A label is doubtful if it is more likely wrong than right.
DOUBTFUL = 0.5
# The doubtful shares from which the verdict asks for a look, and from which the run is doubted as a whole.
_SOME, _MOST = 0.1, 0.5
HEADINGS = ("cells", "share", "confidence", "doubtful")


@dataclass(frozen=True)
class Tally:
    """One transferred column."""

    column: str
    #: Each label with its figures under `HEADINGS`, the commonest first, and last all cells.
    rows: list[tuple[str, ...]]
    doubtful: float


@dataclass(frozen=True)
class Summary:
    """What the terminal and the report say of an alignment."""

    key: str
    title: str
    headline: str
    #: What was read, and how it was aligned.
    facts: dict[str, str]
    tallies: list[Tally]
    doubts: list[str]
    #: The share of cells with a doubtful first label or, without labels, a doubtful match.
    doubtful: float

    @property
    def grade(self) -> str:
        return "doubted" if self.doubts else "mixed" if self.doubtful >= _SOME else "sound"

    @property
    def verdict(self) -> str:
        what, score = ("label", "confidence") if self.tallies else ("match", "agreement")
        share = f"{self.doubtful:.1%} of the cells have a doubtful {what} ({score} under {DOUBTFUL})."
        return {
            "sound": f"No warnings. {share}",
            "mixed": f"No warnings, but {share} Look at where they lie before you use them.",
            "doubted": f"Do not rely on this result before you have settled the warnings. {share}",
        }[self.grade]

    def as_text(self) -> str:
        """For the terminal."""
        facts = "\n".join(_printable(f"  {name}: {fact}") for name, fact in self.facts.items())
        tables = ["\n".join(_lines(tally)) for tally in self.tallies]
        ending = [*(f"Warning: {doubt}" for doubt in self.doubts), self.verdict]
        return "\n\n".join(
            [
                f"{self.headline}\n{facts}",
                *tables,
                *(fill(_printable(text), 100, break_on_hyphens=False) for text in ending),
            ]
        )


def summarise(query: AnnData, reference: AnnData, sources: tuple[str, str], key: str) -> Summary:
    """Sum up the alignment of what was read from `sources`. Mostly doubtful cells are warned of."""
    result, prepared = store.read_result(query, key), query.uns.get(store.prepared_key(query, key), {})
    if "use_rep" in result["params"]:
        prepared = {}
    tallies = [_tally(query, str(column), key) for column in result["params"]["labels"]]
    agreement = query.obs[store.label_key(key, "agreement")]
    doubtful = tallies[0].doubtful if tallies else float(np.mean(agreement < DOUBTFUL))
    doubts = list(map(str, result["doubts"]))
    if doubtful > _MOST and not doubts:
        doubts.append(
            "Most cells are doubtful. The reference may lack their types, or its labels may be finer than "
            "the query can tell apart; an unfiltered matrix has mostly empty droplets."
        )
        warn(doubts[-1])
    facts = {}
    for side, source in zip(SIDES, sources, strict=True):
        matrix = str(prepared.get(f"{side}_matrix", "")).removeprefix(f"{side}.")
        found = f" ({prepared[f'{side}_modality']}, from {matrix})" if matrix else ""
        facts[side] = source + found
    if (column := store.sample_column(query, key)) is not None:
        facts["samples"] = _samples(query, column, tallies, key)
    counts = [
        f"{prepared[n]:,} {n.replace('_', ' ')}"
        for n in ("shared_features", "linked_features")
        if n in prepared
    ]
    facts["mode"] = ", ".join([str(result["params"]["mode"]), *counts])
    headline = f"{query.n_obs:,} cells aligned to {reference.n_obs:,}, distortion {result['distortion']:.3g}"
    return Summary(
        key,
        Path(sources[0]).name if ", " not in sources[0] else "several queries",
        headline,
        facts,
        tallies,
        list(map(in_flags, doubts)),
        doubtful,
    )


def _tally(query: AnnData, column: str, key: str) -> Tally:
    labels = query.obs[store.label_key(key, column)].array
    certainty = query.obs[store.confidence_key(key, column)].to_numpy()
    cells = pd.DataFrame({"confidence": certainty, "doubtful": (certainty < DOUBTFUL) | labels.isna()})

    def row(name: str, own: pd.DataFrame) -> tuple[str, ...]:
        means = own.mean()
        shares = len(own) / len(cells), means["confidence"], means["doubtful"]
        return name, f"{len(own):,}", f"{shares[0]:.1%}", f"{shares[1]:.2f}", f"{shares[2]:.1%}"

    names = [*map(str, labels.categories), "(no label)"]
    groups = sorted(cells.groupby(labels.codes), key=lambda group: (group[0] < 0, -len(group[1])))
    rows = [*(row(names[code], own) for code, own in groups), row("(all cells)", cells)]
    return Tally(column, rows, float(cells["doubtful"].mean()))


def _samples(query: AnnData, column: str, tallies: list[Tally], key: str) -> str:
    """Their number, and the one with most doubtful cells, which the figures of all cells would hide."""
    fact = f"{query.obs[column].nunique(dropna=False):,} in obs[{column!r}]"
    if not tallies:
        return fact
    left = tl.mrec_composition(query, min_confidence=DOUBTFUL, key=key).iloc[:, -1]
    return (
        f"{fact}; the most doubtful cells are in {left.idxmax()} ({left.max():.1%})" if left.any() else fact
    )


def _lines(tally: Tally) -> Iterator[str]:
    rows = [(_printable(name), *figures) for name, *figures in [(tally.column, *HEADINGS), *tally.rows]]
    width = max(len(name) for name, *_ in rows)
    return (name.ljust(width) + "".join(figure.rjust(12) for figure in figures) for name, *figures in rows)


def _printable(text: str) -> str:
    """A label must not move the terminal's cursor."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
