"""The cases of the accuracy benchmark: the real pairs, what is derived from them, and the hard inputs."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import permutations

import anndata
import numpy as np
import pandas as pd
import subsets
from common import data_folder

COLUMN = "cell_type"
# Data that share cells or a study. Settings are chosen with one such group left out.
GROUPS = {
    "pbmc": "blood",
    "worm": "worm",
    "snare_cortex": "cortex",
    "osmfish": "cortex",
    "cellbench": "lines",
}
UNLINKED = ("pbmc_pamona", "scgem", "scnmt_accessibility", "snare_cell_lines")
COARSE = ("cell_class", "cell_type_broad", "cell_type_coarse")
# Samples of one tissue. Blood and marrow share cell types, and so count as one.
TISSUES = {
    "blood": [
        "batches/pbmc_3k_vs_kang/reference",
        "batches/pbmc_ifnb_13types/query",
        "batches/pbmc_kang_donors/reference",
        "batches/dendritic_villani/reference",
        "batches/myeloid_paul_batches/reference",
    ],
    "lung cancer": ["batches/cellbench_lines/reference", "batches/cellbench_rnamix/query"],
    "pancreas": ["batches/pancreas_human_mouse/query", "batches/pancreas_human_mouse/reference"],
    "brain": [
        "batches/cortex_mop_fine/reference",
        "panels/osmfish_cortex/reference",
        "panels/merfish_hypothalamus/query",
    ],
}
DAMAGES = (
    "zero_padded",
    "filtered_reference",
    "empty_droplets",
    "pseudobulk_reference",
    "denoised_reference",
)


@dataclass(frozen=True)
class Case:
    kind: str
    pair: str
    name: str
    #: From a generator to `(query, reference, options of mrec_prepare)`. The query holds its true labels.
    build: Callable
    #: Options of `mrec_align`.
    options: dict = field(default_factory=dict)
    column: str = COLUMN
    #: The input whose accuracy this case is measured against, where it is not the whole pair.
    control: Callable | None = None

    @property
    def group(self):
        return next((group for start, group in GROUPS.items() if self.pair.startswith(start)), None) or (
            self.pair.removesuffix(" swapped")
        )


@cache
def hard_cases():
    return runpy.run_path(str(data_folder().parent / "hard_cases.py"))


@cache
def read(path):
    return anndata.read_h5ad(data_folder() / f"{path}.h5ad")


def whole(folder, swapped, rng=None):
    """A pair, and the options that prepare it: None where no feature links its sides."""
    query, reference = (read(f"{folder}/{side}") for side in ("query", "reference")[:: -1 if swapped else 1])
    options = {}
    if folder.endswith(UNLINKED):
        options = None
    elif "atac" in (query.uns.get("modality"), reference.uns.get("modality")):
        options["genes"] = data_folder() / "annotation" / f"genes_{query.uns['genome']}.tsv.gz"
    return query, reference, options


def types(cells):
    return np.asarray(cells.obs[COLUMN], str)


def cut(pair, make, index, rng):
    query, reference, options = pair()
    _, rows, columns = list(make(types(query), types(reference), rng))[index]
    return query[rows], reference[columns], options


def damaged(pair, damage, rng):
    query, reference, options = pair()
    return *hard_cases()[damage](query.copy(), reference.copy(), rng), options


def without_zeros(pair, damage, rng):
    """The undamaged pair, without the genes that the damage fills with zeros."""
    sides = damaged(pair, damage, rng)[:2]
    lost = [side.var_names[np.asarray(side.X.sum(axis=0)).ravel() == 0] for side in sides]
    query, reference, options = pair()
    return *(side[:, ~side.var_names.isin(lost[0].union(lost[1]))] for side in (query, reference)), options


def merged(pair, rng):
    """Half of the reference joins the query, with no column that says so."""
    query, reference, options = pair()
    return anndata.concat([query, reference[::2]], index_unique="-"), reference[1::2], options


def with_unknown(pair, rng):
    """A fifth of the reference's cells, of any type, are labelled "Unknown"."""
    query, reference, options = pair()
    reference = reference.copy()
    reference.obs[COLUMN] = np.where(rng.random(reference.n_obs) < 0.2, "Unknown", types(reference))
    return query, reference, options


def with_few_links(pair, draw, rng):
    """Only some of the reference's genes keep their names: a tenth against peaks, and else half."""
    query, reference, options = pair()
    is_kept = np.random.default_rng(draw).random(reference.n_vars) < (0.1 if options else 0.5)
    names = np.where(is_kept, reference.var_names, [f"Unnamed{i}" for i in range(reference.n_vars)])
    return query, anndata.AnnData(reference.X, reference.obs, pd.DataFrame(index=names)), options


def derived(name, pair, quick):
    """Queries and references that are cut from a pair. `quick` keeps to a few of its types."""
    query, reference, _ = pair()
    truth, known = types(query), types(reference)
    by_size = sorted(subsets.shared_types(truth, known), key=lambda each: -np.sum(truth == each))
    for kind, make in {**subsets.HARD, "a rare reference type": subsets.thinned}.items():
        if quick and make in (subsets.missing_from_query, subsets.thinned):
            continue
        for index, (label, _, _) in enumerate(make(truth, known, np.random.default_rng(0))):
            build = partial(cut, pair, make, index)
            if not label or label in by_size[:3] or not (quick or make is subsets.missing_from_reference):
                yield Case(kind, name, str(label), build)
            elif make is subsets.missing_from_reference and label in by_size[3:9:2]:
                yield Case("a rarer type missing from the reference", name, str(label), build)


def all_cases(quick=False):
    """Every case. `quick` leaves out the derived cases of the swapped pairs and of the rarer types."""
    folders = [f"{path.parent.name}/{path.name}" for path in sorted(data_folder().glob("*/*/"))]
    for folder in folders:
        if not (data_folder() / folder / "query.h5ad").exists() or COLUMN not in read(f"{folder}/query").obs:
            continue
        across = " across modalities" if folder.startswith("modalities") else ""
        for swapped in (False, True):
            name, pair = folder.split("/")[1] + " swapped" * swapped, partial(whole, folder, swapped)
            query, reference, options = pair()
            if options is None:
                yield Case("pair on geometry alone", name, "", pair, {"use_rep": "X", "mode": "gromov"})
                continue
            yield Case(f"pair{across}", name, "", pair)
            if quick and swapped:
                continue
            for column in query.obs.columns.intersection(reference.obs.columns).intersection(COARSE):
                yield Case(f"coarse labels{across}", name, column, pair, column=column)
            for case in derived(name, pair, quick):
                yield Case(case.kind + across, name, case.name, case.build)
            for draw in range(2 if across and not swapped else 0):
                yield Case(f"few links{across}", name, str(draw), partial(with_few_links, pair, draw))
            if not across:
                yield Case("balance=1", name, "", pair, {"balance": 1})
                yield Case("unknown labels", name, "", partial(with_unknown, pair))
            if folder.startswith("batches") and query.uns["x_kind"] == reference.uns["x_kind"] == "counts":
                yield Case("merged samples", name, "", partial(merged, pair))
                for damage in DAMAGES:
                    control = partial(without_zeros, pair, damage) if damage in DAMAGES[:2] else None
                    yield Case(damage, name, "", partial(damaged, pair, damage), control=control)
    for first, second in permutations(TISSUES.values(), 2):
        for paths in ((a, b) for a in first[: 2 if quick else None] for b in second[: 2 if quick else None]):
            names = [path.partition("/")[2] for path in paths]
            yield Case("unrelated", names[0], names[1], lambda rng, paths=paths: (*map(read, paths), {}))
    for name, (build, _) in hard_cases()["CASES"].items():
        yield Case("hard case", name, "", lambda rng, build=build: build())
