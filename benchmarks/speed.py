"""Wall time and peak memory of scmrec beside its peers, each case in a fresh process (Linux).

    python benchmarks/speed.py [SECTION ...]

With no section, all run. A peer that is not installed is reported as such.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import data_folder, print_table, timed

HERE = Path(__file__).parent
# Where these are set, they hold OpenBLAS to an older processor's instructions.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
MODES = ("wasserstein", "gromov", "fused")


def run(case, *arguments, repeats=3, python=sys.executable, **variables):
    command = [python, HERE / "speed_cases.py", json.dumps([case, arguments, repeats])]
    done = subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True)
    if done.returncode:
        return {"failed": (done.stderr.strip().splitlines() or ["killed"])[-1][:70]}
    return json.loads(done.stdout.splitlines()[-1])


def beside(title, ours, theirs):
    """One row of both tools' figures, and how many times faster the warm call is."""
    row = {"input": title, **ours, **{f"peer {name}": value for name, value in theirs.items()}}
    row = {name: value for name, value in row.items() if not name.endswith("peak GB")}
    if "warm s" in ours and "warm s" in theirs:
        row["times faster"] = theirs["warm s"] / ours["warm s"]
    return row


def gromov():
    """Gromov mode, search included. MOSCOT_PYTHON may name another environment that has moscot."""
    for n, m, peer, repeats in (
        (2000, 2000, "unrecursed GW", 1),
        (2000, 2000, "moscot", 1),
        (34_079, 27_906, "quantized GW", 7),
        (200_000, 200_000, "quantized GW", 1),
    ):
        python = os.environ.get("MOSCOT_PYTHON", sys.executable) if peer == "moscot" else sys.executable
        theirs = run("gromov", peer, n, m, repeats=repeats, python=python)
        yield beside(f"{n:,} x {m:,}, {peer}", run("gromov", "scmrec", n, m, repeats=max(3, repeats)), theirs)


def scale():
    """Each mode against the number of cells. This also draws docs/scaling.png."""
    rows = [
        {"mode": mode, "cells a side": n, **run("engine", "arrays", mode, n)}
        for mode in MODES
        for n in (10_000, 100_000, 1_000_000)
    ]
    draw_scaling(rows)
    return rows


def interfaces():
    """A million cells a side through AnnData, with labels, and balanced transport through arrays."""
    for mode in MODES:
        yield {"call": f"mrec_align, {mode}", **run("engine", "AnnData", mode, 1_000_000, repeats=1)}
    yield {"call": "match, balance=1", **run("engine", "arrays", "wasserstein", 1_000_000, 1, repeats=0)}


def counts():
    """From counts to labels, beside scanpy's preprocessing, Harmony and a neighbour vote."""
    for folder in sorted((data_folder() / "batches").iterdir()):
        if "`x_kind`: counts" in (folder / "SOURCE.md").read_text():
            yield beside(
                folder.name, run("counts", "scmrec", folder.name), run("counts", "peer", folder.name)
            )
    yield beside("100,000 a side", *(run("counts", tool, 100_000, repeats=1) for tool in ("scmrec", "peer")))


def modalities():
    """From counts to labels across modalities."""
    for pair, genome in (("snare_cortex", "mm10"), ("bmmc_granja", "hg19"), ("pbmc_teaseq", None)):
        genes = genome and str(data_folder() / "annotation" / f"genes_{genome}.tsv.gz")
        yield {"pair": pair, **run("modalities", pair, genes)}


def backed():
    """500,000 ATAC cells with 200,000 peaks against 500,000 RNA cells, from files that this writes."""
    from scmrec.datasets import simulated_atac_rna

    with tempfile.TemporaryDirectory() as folder:
        atac, rna, genes = simulated_atac_rna(500_000, 500_000, n_peaks=200_000, n_genes=20_000, depth=1000)
        atac.write_h5ad(Path(folder, "atac.h5ad"))
        rna.write_h5ad(Path(folder, "rna.h5ad"))
        genes.to_csv(Path(folder, "genes.tsv"), sep="\t", index=False)
        del atac, rna
        size = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e9
        yield {"files GB": size, **run("backed", folder, repeats=0)}


def startup():
    """What the first call costs: with nothing compiled, as after installing, and in a later process."""
    code = "import anndata, time; t = time.perf_counter(); import scmrec; print(time.perf_counter() - t)"
    yield {
        "call": "import scmrec, after anndata",
        "first s": float(subprocess.check_output([sys.executable, "-c", code])),
    }
    for title, case in (
        ("three lines", ("counts", "scmrec", "pbmc_kang_donors")),
        ("Gromov mode", ("gromov", "scmrec", 34_079, 27_906)),
    ):
        with tempfile.TemporaryDirectory() as cache:
            for when in ("after installing", "later process"):
                yield {"call": f"{title}, {when}", **run(*case, NUMBA_CACHE_DIR=cache)}


def functions():
    """Each public function of pp, tl and pl that takes AnnData, on small and large simulated RNA."""
    import scmrec

    for module in ("pp", "tl", "pl"):
        for name in (f"{module}.{name}" for name in getattr(scmrec, module).__all__):
            if name not in ("pl.mrec_search", "pl.phemd", "tl.graph_scattering"):  # These take no cells.
                small, large = (
                    run("function", name, 2000, repeats=1),
                    run("function", name, 100_000, repeats=0),
                )
                yield {
                    "function": name,
                    **{f"2,000: {k}": v for k, v in small.items() if "GB" not in k},
                    **{f"100,000: {k}": v for k, v in large.items() if k != "peak GB"},
                }


def command():
    """`scmrec align`, from the start of the process until the output is written."""
    from scmrec.datasets import simulated_rna

    for n in (2000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{name}.h5ad") for name in ("query", "reference", "out")]
            for adata, path in zip(simulated_rna(n, n), paths, strict=False):
                adata.write_h5ad(path)
            words = [
                sys.executable,
                "-m",
                "scmrec",
                "align",
                *paths[:2],
                "--labels",
                "cell_type",
                "-o",
                paths[2],
            ]
            _, seconds = timed(
                lambda words=words: subprocess.run(words, env=ENVIRONMENT, capture_output=True, check=True)
            )
            yield {"cells a side": n, "s": seconds}


def draw_scaling(rows):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    for ax, column, title in zip(
        axes, ("warm s", "extra GB"), ("seconds", "GB beyond the input"), strict=True
    ):
        for mode in MODES:
            points = [
                (row["cells a side"], row[column]) for row in rows if row["mode"] == mode and column in row
            ]
            ax.loglog(*zip(*points, strict=True), marker="o", label=mode)
        ax.set(xlabel="cells a side", ylabel=title)
        ax.grid(alpha=0.3)
    axes[0].legend(frameon=False)
    figure.savefig(HERE.parent / "docs" / "scaling.png", dpi=110)


SECTIONS = {
    f.__name__: f
    for f in (gromov, scale, interfaces, counts, modalities, backed, startup, functions, command)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"No section {', '.join(unknown)}. Choose from {', '.join(SECTIONS)}.")
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n## {section}\n\n{SECTIONS[section].__doc__}", flush=True)
        print_table(list(SECTIONS[section]()))
