"""One timed registration, in a process of its own. `slices.py speed` runs these.

The peers are called as their documentation shows. Each gives a coupling, which is scored by the rigid
motion that fits it best.
"""

import json
import statistics
import sys
import warnings
from pathlib import Path

import numpy as np
import slices_cases
from common import timed
from speed_cases import resident_gb


def scmrec(query, reference):
    from scmrec.tl import mrec_register

    def call():
        mrec_register(query, reference, labels="cell_type")
        return query.obsm["mrec_registered"]

    return call


def paste(query, reference):
    from paste import pairwise_align

    return lambda: rigid_fit(pairwise_align(query, reference, gpu_verbose=False), query, reference)


def paste2(query, reference):
    from paste2.PASTE2 import partial_pairwise_align

    # It is told the overlap, which scmrec has to find. Its default dissimilarity, by GLM-PCA, is far slower.
    options = {"s": 0.7, "dissimilarity": "pca", "verbose": False}
    return lambda: rigid_fit(partial_pairwise_align(query, reference, **options), query, reference)


def moscot(query, reference):
    import anndata
    import scanpy as sc
    from moscot.problems.space import AlignmentProblem

    def call():
        both = anndata.concat({"a": query, "b": reference}, label="slice")
        sc.pp.normalize_total(both)
        sc.pp.log1p(both)
        problem = AlignmentProblem(both).prepare(batch_key="slice").solve()
        return rigid_fit(np.asarray(problem["a", "b"].solution.transport_matrix), query, reference)

    return call


def rigid_fit(plan, query, reference):
    x, y = (np.asarray(side.obsm["spatial"], float) for side in (query, reference))
    plan = plan / plan.sum()
    x, y_mean = x - plan.sum(axis=1) @ x, plan.sum(axis=0) @ y
    left, _, right = np.linalg.svd(x.T @ plan @ (y - y_mean))
    return x @ left @ right + y_mean


def load(data, n_cells):
    """`(query, reference, score)`: the first pair of `dlpfc_visium` or a sample of it, or simulated cells."""
    if data == "simulated":
        query, reference = slices_cases.simulated_slices(n_cells, n_cells)
        case = slices_cases.Case(data, "", query, reference, query.obsm["true_spatial"])
        return query, reference, lambda registered: {"error, %": case.error(registered)}
    # The rows are in random order.
    case = slices_cases.Case(data, "", *(side[:n_cells].copy() for side in slices_cases.series(data)[:2]))
    return *case.posed(0), lambda registered: {"score": case.score(registered)}


def measure(tool, data, n_cells, repeats):
    query, reference, score = load(data, n_cells)
    call = {each.__name__: each for each in (scmrec, paste, paste2, moscot)}[tool](query, reference)
    Path("/proc/self/clear_refs").write_text("5")  # The peak counts from here.
    registered, first = timed(call)
    figures = {"first, s": first, "peak GB": resident_gb("VmHWM")}
    if repeats:
        figures["warm, s"] = statistics.median(timed(call)[1] for _ in range(repeats))
    return figures | score(registered)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
