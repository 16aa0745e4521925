"""From two AnnData objects and the user's options to one call of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import issparse

from scmrec import _store as store
from scmrec._checks import per_side, require_choice
from scmrec._read import (
    anchor_codes,
    as_labels,
    in_order_of,
    measured_cells,
    read_column,
    read_representation,
    require_batches,
)
from scmrec._types import Floats, PerSide
from scmrec.engine import MODES, Matching, match
from scmrec.manifold import geometry_weights

_SIDES = ("query", "reference")


@dataclass(frozen=True)
class Request:
    """The arguments of `match` that come out of the two objects. It holds arrays alone, and pickles."""

    arguments: Mapping[str, Any]
    #: What `mrec_prepare` found to doubt.
    doubts: tuple[str, ...] = ()
    #: How far the links between the features carry signal, from 0 to 1.
    link_trust: float = 1.0

    def solve(self, **options: Any) -> Matching:
        """Run `match` with these further options, leaving its doubts for the caller to voice."""
        matching = match(**{**self.arguments, **options}, quiet=True)
        agreement = matching.agreement
        if self.link_trust < 1:
            agreement = self.link_trust * (np.ones(len(matching.mapping)) if agreement is None else agreement)
        return replace(
            matching,
            agreement=agreement,
            stability=matching.stability * self.link_trust,
            doubts=(*self.doubts, *matching.doubts),
        )


def read_request(
    query: AnnData,
    reference: AnnData,
    *,
    label: str | None = None,
    mode: str = "auto",
    use_rep: PerSide[str] | None = None,
    anchors: str | None = None,
    weights: Any = None,
    batch_key: PerSide[str | None] = None,
    key: str = "mrec",
    rng: np.random.Generator,
) -> Request:
    """Gather coordinates, weights and codes. Empty cells get weight 0."""
    require_choice("mode", mode, ("auto", *MODES))
    codes = _read_codes(query, reference, label, anchors, batch_key)
    if use_rep is None:
        request, filled = _from_prepared(query, reference, mode, key)
    else:
        request, filled = _from_own(query, reference, mode, use_rep, key)
    masses = tuple(
        _read_weights(adata, side, option, request.arguments[values], usable, rng)
        for adata, side, option, values, usable in zip(
            (query, reference), _SIDES, per_side("weights", weights), "xy", filled, strict=True
        )
    )
    return replace(request, arguments={**request.arguments, **codes, "weights": masses})


def _from_prepared(query: AnnData, reference: AnnData, mode: str, key: str) -> tuple[Request, list[Any]]:
    x, y, record = store.read_prepared(query, reference, key)
    fitting, doubts = str(record["mode"]), tuple(map(str, record["doubts"]))
    if fitting == "none" and mode != "gromov":
        raise ValueError(" ".join(doubts))
    if fitting == "gromov" and mode in ("wasserstein", "fused"):
        raise ValueError(
            f'mode="{mode}" compares cells across the sides, but no feature links them. Give genes= or '
            'links= to scmrec.pp.mrec_prepare, or use mode="gromov".'
        )
    # Whoever asks for geometry alone has no use for doubts about the links.
    doubts = () if mode == "gromov" else doubts
    mode = fitting if mode == "auto" else mode
    own = x.coordinates, y.coordinates
    shared = own if x.linked is None or y.linked is None else (x.linked, y.linked)
    arguments: dict[str, Any] = dict(zip("xy", shared if mode == "wasserstein" else own, strict=True))
    trust = 1.0 if mode == "gromov" else float(record.get("link_trust", 1.0))
    if mode == fitting and x.counts is not None and y.counts is not None:
        arguments["counts"] = x.counts, y.counts
    if mode == "wasserstein":
        arguments["quality"] = tuple(None if side.quality is None else side.quality[:, 0] for side in (x, y))
    # Measurements are no positions, however few their components.
    arguments["positions"] = tuple(
        False if record.get(f"{side}_geometry") == "features" else "auto" for side in _SIDES
    )
    request = Request(
        {**arguments, "mode": mode, "shared": shared if mode == "fused" else None}, doubts, trust
    )
    return request, [~np.isnan(a[:, 0] + b[:, 0]) for a, b in zip(own, shared, strict=True)]


def _from_own(
    query: AnnData, reference: AnnData, mode: str, use_rep: PerSide[str], key: str
) -> tuple[Request, list[Any]]:
    names = per_side("use_rep", use_rep)
    sides = list(map(read_representation, (query, reference), _SIDES, names))
    if mode == "auto":
        raise ValueError(
            "With use_rep, scmrec cannot know whether the two spaces are the same one. Say "
            'mode="wasserstein" if they are, as after Harmony or scVI on both sides together, or '
            'mode="gromov" if they are not.'
        )
    (x, query_names), (y, reference_names) = sides
    filled = [measured_cells(matrix, name) for matrix, name in zip((x, y), names, strict=True)]
    if mode == "fused" and store.prepared_key(query, key) in query.obsm:
        request, prepared = _from_prepared(query, reference, mode, key)
        filled = [own & other for own, other in zip(filled, prepared, strict=True)]
        return replace(request, arguments={**request.arguments, "x": x, "y": y, "positions": "auto"}), filled
    if mode != "gromov":
        x = in_order_of(x, query_names, reference_names)
    return Request({"x": x, "y": y, "mode": mode, "shared": (x, y) if mode == "fused" else None}), filled


def _read_codes(
    query: AnnData, reference: AnnData, label: str | None, anchors: str | None, batch_key: Any
) -> dict[str, Any]:
    codes: dict[str, Any] = {}
    if label is not None:
        labels = as_labels(read_column(reference, "reference", label), "reference")
        anchored = None if anchors is None else anchor_codes(read_column(query, "query", anchors), labels)
        codes["labels"] = anchored, labels.codes
    elif anchors is not None:
        raise ValueError("anchors= gives some query cells a label. Name the reference's column with labels=.")
    names: tuple[Any, Any] = (
        per_side("batch_key", batch_key) if isinstance(batch_key, tuple | list) else (None, batch_key)
    )
    if names[0] is not None:
        require_batches(read_column(query, "query", names[0]), "query")
    if names != (None, None):
        # Cells whose batch is missing form one batch of their own.
        codes["batches"] = tuple(
            None if name is None else read_column(adata, side, name).factorize(use_na_sentinel=False)[0]
            for adata, side, name in zip((query, reference), _SIDES, names, strict=True)
        )
    return codes


def _read_weights(
    adata: AnnData, side: str, option: Any, values: Any, usable: Any, rng: np.random.Generator
) -> Floats | None:
    if not usable.any():
        raise ValueError(f"Every cell of the {side} is empty on the features in use. Check its X, or layer=.")
    if isinstance(option, str) and option == "geometry":
        points = values.toarray() if issparse(values) else np.asarray(values)
        masses = np.zeros(adata.n_obs)
        masses[usable] = geometry_weights(points[usable].astype(np.float32), rng)
        return masses
    if isinstance(option, str):
        option = read_column(adata, side, option, "A (query, reference) tuple with None weighs one side.")
    if option is None:
        return None if usable.all() else usable.astype(float)
    masses = np.asarray(option)
    # Weights of the wrong shape or kind go on to the engine, which names the fault.
    return masses * usable if masses.shape == usable.shape and masses.dtype.kind in "fiub" else masses
