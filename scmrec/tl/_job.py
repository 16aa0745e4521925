"""The AnnData side of one alignment: what is read before it, and stored after."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
from anndata import AnnData

from scmrec import _store as store
from scmrec._blocks import parallel_map
from scmrec._checks import warn
from scmrec._types import Floats
from scmrec.engine import Matching, into_frozen_space
from scmrec.tl._labels import Labelling, count_votes
from scmrec.tl._request import Request, read_request
from scmrec.transfer import novelty


class Job:
    """The AnnData side of one alignment. Making it refuses what could not be stored afterwards."""

    def __init__(self, query: AnnData, reference: AnnData, columns: list[str], labelling: Labelling) -> None:
        self.query, self.reference, self.columns, self.labelling = query, reference, columns, labelling
        self._frozen = store.frozen_space(reference)
        self._edits = store.open_alignment(query, reference, labelling.key)
        self._labels = [labelling.claim(self._edits[0], reference, column) for column in columns]

    def read(self, options: Mapping[str, Any], rng: np.random.Generator) -> Request:
        """The engine's input, by the options of `read_request`."""
        label = self.columns[0] if self.columns else None
        return read_request(
            self.query, self.reference, label=label, key=self.labelling.key, rng=rng, **options
        )

    def write(
        self,
        request: Request,
        matching: Matching,
        params: Mapping[str, Any],
        rng: np.random.Generator,
        **fields: Any,
    ) -> None:
        """Voice the doubts, transfer the labels, and store it all; `fields` join `query.uns[key]`."""
        for doubt in matching.doubts:
            warn(doubt)
        given = [request.arguments["x"], request.arguments["y"], *(request.arguments.get("shared") or ())]
        x, y = (z.copy() if any(np.may_share_memory(z, g) for g in given) else z for z in matching.joint)
        shown = x, y
        if (frozen := self._frozen) is not None:
            shown = into_frozen_space(matching.coupling, x, y, frozen), frozen
        settings = {
            **params,
            **vars(self.labelling),
            "mode": request.arguments["mode"],
            "labels": self.columns,
        }
        saved = store.as_params(settings)

        is_cell = store.read_is_cell(self.query, self.reference, self.labelling.key)

        def judge_cells() -> Floats | None:
            codes = self._labels[0].codes if self._labels else None
            agreement, is_laid_over = matching.agreement, "posterior" in matching.notes
            # A query that was laid over its reference shows no gap to it.
            scores = (
                np.where(matching.mapping >= 0, 0, np.nan).astype(np.float32)
                if is_laid_over
                else novelty(matching.coupling, x, y, rng, is_cell, codes)
            )
            # With shared features, what is left to doubt is whether the reference has the cell's type.
            if is_laid_over or settings["mode"] == "wasserstein":
                scores -= 0 if agreement is None else np.log(np.maximum(agreement, 1e-30))
                agreement = np.exp(-np.nan_to_num(scores))
            judged = replace(matching, joint=(x, y), agreement=agreement)
            store.put_alignment(self._edits, self.reference, judged, shown, scores, saved, self.labelling.key)
            return agreement

        alignment = store.Alignment(matching.coupling, (x, y), None, is_cell, matching.notes)
        steps: list[Callable[[], Any]] = [judge_cells]
        steps += [partial(count_votes, alignment, labels) for labels in self._labels]
        agreement, *counts = parallel_map(call, steps)
        for column, labels, votes in zip(self.columns, self._labels, counts, strict=True):
            self.labelling.put(self._edits[0], self.reference, column, labels, votes, agreement)
        self._edits[0].fields.update(fields)
        store.commit(*self._edits)
