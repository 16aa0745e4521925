"""Carry one column of labels across a coupling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scmrec import _store as store
from scmrec._checks import require_memory, require_range
from scmrec._read import as_labels, read_column
from scmrec._types import Floats
from scmrec.transfer import Confidence, Vote, confidence, vote


@dataclass(frozen=True)
class Labelling:
    """How labels are to be stored."""

    key: str = "mrec"
    min_confidence: float = 0.0
    probabilities: bool = False

    def __post_init__(self) -> None:
        require_range("min_confidence", self.min_confidence, 0, 1)

    def claim(self, edit: store.Edit, reference: AnnData, column: str) -> Any:
        """The reference's labels, once it is clear that their transfer can be stored."""
        labels = as_labels(read_column(reference, "reference", column), "reference")
        _, source = store.claim_transfer(edit, "obs", column, self.key)
        edit.claim("obs", store.confidence_key(self.key, column), source)
        if self.probabilities:
            n_cells, n_labels = edit.adata.n_obs, len(labels.categories)
            request = f"A table of {n_cells:,} cells by {n_labels:,} labels"
            require_memory(12 * n_cells * n_labels, request, "Leave probabilities=False.")
        return labels

    def put(
        self,
        edit: store.Edit,
        reference: AnnData,
        column: str,
        labels: Any,
        votes: tuple[Vote, Confidence],
        agreement: Floats | None,
    ) -> None:
        """Put the result of `count_votes` into the edit."""
        tally, sureness = votes
        certainty = sureness.of_winners if agreement is None else sureness.of_winners * agreement
        winners = np.where(certainty >= self.min_confidence, tally.winners, -1)
        store.put_labels(
            edit,
            column,
            pd.Categorical.from_codes(winners, dtype=labels.dtype),
            certainty,
            sureness.probabilities(tally, agreement) if self.probabilities else None,
            reference.uns.get(f"{column}_colors"),
            self.key,
        )


def count_votes(alignment: store.Alignment, labels: Any) -> tuple[Vote, Confidence]:
    """The coupling's vote on `labels`, and its confidence where the match itself is trusted."""
    tally = vote(alignment.coupling, labels.codes, len(labels.categories))
    # A seed of its own gives a column the same confidence whenever it is transferred.
    return tally, confidence(
        tally,
        alignment.coupling,
        labels.codes,
        alignment.joint,
        np.random.default_rng(0),
        alignment.is_cell,
        float(alignment.notes.get("balance", 0)),
        is_posterior=bool(alignment.notes.get("posterior", 0)),
    )
