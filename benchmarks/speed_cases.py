"""What `speed.py` times. Each case builds its input, and returns the call to time and how to score it.

Run as a script, this times a list of cases in this process, and prints a line of JSON for each.
"""

import gc
import json
import statistics
import sys
import warnings
from functools import cache, lru_cache
from pathlib import Path

import anndata
import numpy as np
import speed_peers as peers
from common import MARK, brain_like, label_scores, load_pair, timed

import scmrec

# No setting of the package was chosen on the inputs that this seed makes.
SEED = 4711


@lru_cache(1)
def brain(n_query, n_reference):
    return brain_like(n_query, n_reference, seed=SEED)


def gromov(tool, n_query, n_reference):
    x, x_types, y, y_types = brain(n_query, n_reference)
    solvers = {
        "scmrec": lambda x, y: scmrec.match(x, y, mode="gromov").mapping,
        "quantized GW": peers.quantized_gw,
        "unrecursed GW": peers.unrecursed_gw,
        "moscot": peers.moscot_gw,
    }
    return lambda: solvers[tool](x, y), lambda partners: np.mean(y_types[partners] == x_types)


def engine(interface, mode, n_cells, balance="auto"):
    """Two views of one tissue, in 50 dimensions; shared coordinates carry a shift between the sides."""
    z, types, y, y_types = brain(2 * n_cells, n_cells)
    x, x_types = z[:n_cells], types[:n_cells]
    if mode != "gromov":
        y, y_types = z[n_cells:] + np.float32(0.3), types[n_cells:]
    if interface == "yardstick":
        return lambda: peers.nearest_centres(x, y), None
    if interface == "arrays":
        options = {"mode": mode, "balance": balance, "shared": (x, y) if mode == "fused" else None}
        return lambda: scmrec.match(x, y, **options).mapping, lambda found: np.mean(y_types[found] == x_types)
    query, reference = anndata.AnnData(x), anndata.AnnData(y)
    reference.obs["type"] = y_types
    return (
        lambda: scmrec.tl.mrec_align(
            query, reference, labels="type", use_rep="X", mode=mode, balance=balance
        ),
        lambda _: np.mean(query.obs["mrec_type"].to_numpy() == x_types),
    )


@lru_cache(1)
def simulated(n_cells):
    return scmrec.datasets.simulated_rna(n_cells, n_cells, n_genes=20_000, rng=SEED)


def counts(tool, pair):
    """From counts to labels, on a real pair by name or on a simulated one of that many cells a side."""
    if isinstance(pair, int):
        query, reference = simulated(pair)
        truth = query.obs["cell_type"]
    else:
        query, reference, obs = load_pair(f"batches/{pair}")
        truth = obs["cell_type"]
    solve = {"scmrec": three_lines, "lean": peers.lean_harmony, "scanpy": peers.scanpy_harmony}[tool]
    return lambda: solve(query, reference, "cell_type"), scorer(truth, reference)


def modalities(pair, genes):
    query, reference, obs = load_pair(f"modalities/{pair}")
    return lambda: three_lines(query, reference, "cell_type", genes=genes), scorer(
        obs["cell_type"], reference
    )


def backed(folder):
    """ATAC against RNA, both left on disk."""
    query, reference = (anndata.read_h5ad(Path(folder, f"{s}.h5ad"), backed="r") for s in ("atac", "rna"))
    truth, genes = query.obs.pop("cell_type"), Path(folder, "genes.tsv")
    return lambda: three_lines(query, reference, "cell_type", genes=genes), scorer(truth, reference)


@cache
def aligned(kind, n_cells):
    """`(query, reference, genes)`: a simulated pair that has been through the three lines, or registered."""
    genes, datasets = None, scmrec.datasets
    if kind == "slices":
        query, reference = datasets.simulated_slices(n_cells, n_cells, rng=SEED)
        scmrec.tl.mrec_register(query, reference)
        return query, reference, genes
    if kind == "atac":
        query, reference, genes = datasets.simulated_atac_rna(n_cells, n_cells, depth=1000, rng=SEED)
    else:
        query, reference = datasets.simulated_rna(n_cells, n_cells, rng=SEED)
    three_lines(query, reference, "cell_type", genes=genes)
    query.obs["sample"] = np.arange(n_cells) % 20
    return query, reference, genes


def function(name, n_cells):
    """One public function, on simulated cells that have been through the steps before it."""
    import matplotlib

    matplotlib.use("Agg")
    is_spatial = "regist" in name or "transform_points" in name
    query, reference, table = aligned(
        "slices" if is_spatial else "atac" if "peak" in name else "rna", n_cells
    )
    both, one = (query, reference), (query,)
    genes, label, samples = list(reference.var_names[:100]), "cell_type", {"sample_key": "sample"}
    arguments, options = {
        "pp.mrec_integrate": (one, {"batch_key": "sample", "key_added": "study"}),
        "pp.mrec_reference": ((reference,), {"labels": label}),
        "tl.mrec_align": (both, {"labels": label}),
        "tl.mrec_composition": (one, samples),
        "tl.mrec_peak_genes": (both, {"genes": table}),
        "tl.mrec_search": (both, {"labels": label}),
        "tl.mrec_transfer": (both, {"obs": label, "var_names": genes}),
        "tl.mrec_transform_points": ((query, query.obsm.get("spatial")), {}),
        "pl.mrec_matching": (both, {"color": label}),
        "pl.mrec_composition": (one, samples),
        "pl.mrec_confidence": (one, {"labels": label}),
        "pl.mrec_novelty": (one, {}),
        "pp.magic": (one, {"var_names": genes}),
        "pp.sugar": (one, {}),
        "tl.phate": (one, {}),
        "tl.phemd": (one, samples),
        "tl.scattering": (one, samples),
    }.get(name, (both, {}))
    module, _, attribute = name.partition(".")
    call = getattr(getattr(scmrec, module), attribute)
    if module == "pl":
        return lambda: np.ravel(call(*arguments, **options, show=False))[0].figure.canvas.draw(), None
    return lambda: call(*arguments, **options), None


def three_lines(query, reference, column, **options):
    scmrec.pp.mrec_prepare(query, reference, **options)
    scmrec.tl.mrec_align(query, reference, labels=column)
    return query.obs[f"mrec_{column}"]


def scorer(truth, reference):
    return lambda labels: label_scores(truth, labels, reference.obs["cell_type"])[0]


def resident_gb(field):
    """Linux's count of this process's memory: "VmRSS" now, or "VmHWM" at its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e9


def measure(case, arguments, repeats):
    """The figure "s" is the median of the calls after the first, or the first if there are no `repeats`."""
    call, score = globals()[case](*arguments)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # The peak counts from here.
    before = resident_gb("VmRSS")
    result, first = timed(call)
    peak = resident_gb("VmHWM")
    figures = {"first s": first, "GB": peak - before}
    if score:
        figures["right"] = float(score(result))
    del result
    figures["s"] = statistics.median([timed(call)[1] for _ in range(repeats)] or [first])
    return figures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in json.loads(sys.argv[1]):
        try:
            found = measure(*job)
        except Exception as error:  # A peer that is missing must not cost the other figures.
            found = {"failed": f"{type(error).__name__}: {error}"[:70]}
        print(f"{MARK}{json.dumps(found)}", flush=True)
