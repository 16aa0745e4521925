"""Whether two sides' values are in one unit."""

import numpy as np

from scmrec._types import Floats, Ints
from scmrec.features.detect._assay import Assay
from scmrec.features.detect._measured import measured_on_both
from scmrec.features.detect._values import are_roots, has_unit_variances

# No batch effect or choice of cell types makes values this many times as large. Beside z-scores, whose
# size is the same in any subset of the cells, a smaller ratio tells.
_RATIO, _SCALED_RATIO = 10, 2
# Nor does it make the upper tail of most features this many times longer, beside the lower one.
_SKEW_RATIO = 3
_GLANCE, _FEWEST_FOR_SCALE, _FEWEST_FOR_SHAPE = 1000, 10, 200


def other_scales(assays: list[Assay], columns: list[Ints]) -> str | None:
    """Plain values are compared as they are, so those of one side alone must not have been transformed."""
    if any(assay.values.kind != "plain" for assay in assays):
        return None
    kept = measured_on_both(assays, columns)
    rows = [
        assay.sample[:: len(assay.sampled) // _GLANCE + 1][:, own[kept]].toarray().astype(np.float64)
        for assay, own in zip(assays, columns, strict=True)
    ]
    rows = [side[side.any(axis=1)] for side in rows]
    # A few cells may lie near the origin by chance.
    if min(map(len, rows)) < _FEWEST_FOR_SCALE or not (seen := _other_sizes(rows) or _other_shapes(rows)):
        return None
    return (
        f"The two sides' values are on different scales: {seen}, as if one alone was scaled or transformed. "
        "Transform both alike, or name other values with layer=."
    )


def _other_sizes(rows: list[Floats]) -> str | None:
    sizes = [float(np.median(np.linalg.norm(side, axis=1))) for side in rows]
    is_scaled = any(map(_is_standardised, rows))
    if is_scaled and any(side.min() >= 0 for side in rows):
        return "one side holds z-scores, and the other no negative value"
    if max(sizes) < min(sizes) * (_SCALED_RATIO if is_scaled else _RATIO):
        return None
    return f"a usual cell has length {sizes[0]:.3g} in the query and {sizes[1]:.3g} in the reference"


def _other_shapes(rows: list[Floats]) -> str | None:
    """Linear intensities against their arcsinh or logarithm, which may well be of one size."""
    if min(map(len, rows)) < _FEWEST_FOR_SHAPE or rows[0].shape[1] <= 3:
        return None
    tails = np.stack([np.diff(np.quantile(side, [0.01, 0.5, 0.99], axis=0), axis=0) for side in rows])
    skews = np.log(tails[:, 1] + 1e-30) - np.log(tails[:, 0] + 0.01 * tails[:, 1] + 1e-30)
    for side, longer in (("query", skews[0] - skews[1]), ("reference", skews[1] - skews[0])):
        if np.median(longer) > np.log(_SKEW_RATIO):
            return f"most features have a far longer upper tail in the {side}"
    return None


def _is_standardised(values: Floats) -> bool:
    return bool(np.median(np.abs(values.mean(axis=0)) + np.abs(values.std(axis=0) - 1)) < 0.15)


def require_same_units(query: Assay, reference: Assay) -> None:
    """Refuse counts against values that cannot be turned back into counts."""
    for side, other in ((query, reference), (reference, query)):
        if side.modality == "rna" and other.values.proven and not side.values.proven:
            _require_logs_or_counts(side, other)
    if (query.values.kind == "plain") != (reference.values.kind == "plain"):
        plain, counted = (query, reference) if query.values.kind == "plain" else (reference, query)
        raise ValueError(
            f"The {counted.side} holds counts, but the {plain.side} holds intensities or transformed values. "
            "Name a layer of counts with layer=, or transform both sides alike."
        )


def _require_logs_or_counts(side: Assay, other: Assay) -> None:
    """To meet counts, values of unknown origin are turned back into counts, which these cannot be."""
    if has_unit_variances(side.sample):
        fault = "has variance 1 in every gene, so it looks scaled"
    elif side.values.kind == "logged" and are_roots(side.sample):
        fault = "holds square roots of counts"
    else:
        return
    raise ValueError(
        f"{side.source.decode.where} {fault}, and does not compare with the {other.side}'s values. Name the "
        f"layer of counts with layer=, or pass {side.side}.raw.to_adata()."
    )
