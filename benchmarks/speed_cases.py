"""What `speed.py` times. Each case builds its input, and returns the call to time and how to score it.

Run as a script, this times one case in this process, and prints the figures as JSON.
"""

import gc
import json
import statistics
import sys
import warnings
from pathlib import Path

import anndata
import numpy as np
import speed_peers as peers
from common import brain_like, label_scores, load_pair, timed

import scmrec

# No setting of the package was chosen on the inputs that this seed makes.
SEED = 4711


def gromov(tool, n_query, n_reference, seed=SEED):
    x, x_types, y, y_types = brain_like(n_query, n_reference, seed=seed)
    solvers = {
        "scmrec": lambda x, y: scmrec.match(x, y, mode="gromov").mapping,
        "quantized GW": peers.quantized_gw,
        "unrecursed GW": peers.unrecursed_gw,
        "moscot": peers.moscot_gw,
    }
    return lambda: solvers[tool](x, y), lambda partners: np.mean(y_types[partners] == x_types)


def engine(interface, mode, n_cells, balance="auto"):
    """Two views of one tissue, in 50 dimensions; shared coordinates carry a shift between the sides."""
    z, types, y, y_types = brain_like(2 * n_cells, n_cells, seed=SEED)
    x, x_types = z[:n_cells], types[:n_cells]
    if mode != "gromov":
        y, y_types = z[n_cells:] + np.float32(0.3), types[n_cells:]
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


def counts(tool, pair):
    """From counts to labels, on a real pair by name or on a simulated one of that many cells a side."""
    if isinstance(pair, int):
        query, reference = scmrec.datasets.simulated_rna(pair, pair, n_genes=20_000, rng=SEED)
        truth = query.obs.pop("cell_type")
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


def function(name, n_cells):
    """One public function, on simulated RNA that has been through the steps before it."""
    import matplotlib

    matplotlib.use("Agg")
    query, reference = scmrec.datasets.simulated_rna(n_cells, n_cells, rng=SEED)
    three_lines(query, reference, "cell_type")
    query.obs["sample"] = np.arange(n_cells) % 20
    both, one = (query, reference), (query,)
    genes, label = list(reference.var_names[:100]), "cell_type"
    arguments, options = {
        "tl.mrec_align": (both, {"labels": label}),
        "tl.mrec_transfer": (both, {"obs": label, "var_names": genes}),
        "pl.mrec_matching": (both, {"color": label}),
        "pl.mrec_confidence": (one, {"labels": label}),
        "pp.magic": (one, {"var_names": genes}),
        "pp.sugar": (one, {}),
        "tl.phate": (one, {}),
        "tl.phemd": (one, {"sample_key": "sample"}),
        "tl.scattering": (one, {"sample_key": "sample"}),
    }.get(name, (both, {}))
    module, _, attribute = name.partition(".")
    call = getattr(getattr(scmrec, module), attribute)
    if module == "pl":
        return lambda: call(*arguments, **options, show=False).figure.canvas.draw(), None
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
    call, score = globals()[case](*arguments)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # The peak counts from here.
    before = resident_gb("VmRSS")
    result, first = timed(call)
    peak = resident_gb("VmHWM")
    figures = {"first s": first, "peak GB": peak, "extra GB": peak - before}
    if score:
        figures["right"] = float(score(result))
    if repeats:
        figures["warm s"] = statistics.median(timed(call)[1] for _ in range(repeats))
    return figures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
