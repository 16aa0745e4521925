"""Wall time and peak memory of scmrec beside its peers (Linux).

    python benchmarks/speed.py [--write] [SECTION ...]

With no section, all run. `--write` puts each table into docs/performance.md. On a processor with AVX-512, the
sections that give ratios run again without it. A peer that is not installed is reported as such.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import MARK, data_folder, markdown_table, timed

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
# Where these are set, they hold a library to one thread or to an older processor's instructions.
LIMITS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in LIMITS}
MODES = ("wasserstein", "gromov", "fused")
MILLION = 1_000_000


def instruction_sets():
    """The variables that choose each set of vector instructions to time with, by its name."""
    found = np.show_config(mode="dicts")["SIMD Extensions"]["found"]
    wide = [name for name in found if name.startswith(("AVX512", "X86_V4"))]
    if not wide:
        return {"AVX2" if {"AVX2", "X86_V3"} & set(found) else "native": {}}
    # OpenBLAS's Haswell kernels can crash on a larger cache than Haswell's.
    narrow = {"OPENBLAS_CORETYPE": "Haswell", "OPENBLAS_L2_SIZE": "512"}
    narrow |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    return {"AVX-512": {}, "AVX2": narrow | {"NPY_DISABLE_CPU_FEATURES": " ".join(wide)}}


def run_all(jobs, python=sys.executable, **variables):
    """The figures of each `(case, arguments, repeats)`, all from one fresh process."""
    command = [python, HERE / "speed_cases.py", json.dumps(jobs)]
    done = subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True)
    found = [
        json.loads(line.removeprefix(MARK)) for line in done.stdout.splitlines() if line.startswith(MARK)
    ]
    failure = {"failed": (done.stderr.strip().splitlines() or ["killed"])[-1][:70]}
    return found + [failure] * (len(jobs) - len(found))


def run(case, *arguments, repeats=3, **options):
    return run_all([(case, arguments, repeats)], **options)[0]


def ratios(rows, title, warm_up=()):
    """A table of `(columns, job, other job)`, with the other's time over the job's for each instruction set.

    A job that several rows name runs once. Times and memory are those of the widest set.
    """
    jobs = list(dict.fromkeys([*warm_up, *(job for _, *pair in rows for job in pair)]))
    found = {
        name: dict(zip(jobs, run_all(jobs, **variables), strict=True))
        for name, variables in instruction_sets().items()
    }
    for columns, *pair in rows:
        first, second = (next(iter(found.values()))[job] for job in pair)
        row = columns(first, second)
        for name, figures in found.items():
            own, other = (figures[job] for job in pair)
            row[f"{title}, {name}"] = own.get("failed") or other.get("failed") or other["s"] / own["s"]
        yield row


def pick(figures, *names, prefix=""):
    return {prefix + name: figures.get(name, figures.get("failed", "")) for name in names}


def beside(title, *names):
    return lambda own, peer: title | pick(own, *names) | pick(peer, *names, prefix="peer ")


def gromov():
    """Gromov mode, search included, beside POT's quantized GW."""
    rows = [
        (
            beside({"cells": f"{n:,} x {m:,}"}, "s", "GB", "right"),
            ("gromov", ("scmrec", n, m), 9),
            ("gromov", ("quantized GW", n, m), repeats),
        )
        for n, m, repeats in ((34_079, 27_906, 9), (200_000, 200_000, 1))
    ]
    return ratios(rows, "times faster")


def unrecursed():
    """Gromov mode beside solvers on all cells. MOSCOT_PYTHON may name another environment that has moscot."""
    own = run("gromov", "scmrec", 2000, 2000)
    for peer, python in (("unrecursed GW", None), ("moscot", os.environ.get("MOSCOT_PYTHON"))):
        theirs = run("gromov", peer, 2000, 2000, repeats=1, python=python or sys.executable)
        yield beside({"peer": peer}, "s", "GB", "right")(own, theirs)


def million():
    """A million cells a side, in nearest-centre passes over both sides."""
    calls = [("match", "arrays", "gromov"), *(("mrec_align", "AnnData", mode) for mode in MODES)]
    rows = [
        (
            lambda _, own, title=f"`{name}`, {mode}": {"call": title} | pick(own, "s", "GB", "right"),
            ("engine", ("yardstick", "gromov", MILLION), 5),
            ("engine", (interface, mode, MILLION), 1),
        )
        for name, interface, mode in calls
    ]
    return ratios(rows, "passes", [("engine", ("AnnData", mode, 20_000), 0) for mode in MODES])


def balance():
    """`match` with `balance=1`, beside the default."""
    rows = [
        (
            lambda free, own, title={"mode": mode, "cells a side": f"{n:,}"}: (
                title | pick(free, "s", prefix="default ") | pick(own, "s", "GB")
            ),
            ("engine", ("arrays", mode, n), 1),
            ("engine", ("arrays", mode, n, 1), 0),
        )
        for n in (200_000, MILLION)
        for mode in MODES[:2]
    ]
    return ratios(rows, "times the default", [("engine", ("arrays", "gromov", 70_000, 1), 0)])


def counts(peer="lean", large=True):
    """From counts to labels, beside scikit-learn's randomised PCA, harmonypy and a neighbour vote."""
    folders = sorted((data_folder() / "batches").iterdir())
    pairs = [folder.name for folder in folders if "`x_kind`: counts" in (folder / "SOURCE.md").read_text()]
    inputs = [*((f"`{pair}`", pair, 3, 3) for pair in pairs), ("200,000 simulated cells", 100_000, 1, 0)]
    rows = [
        (
            beside({"pair": title}, "s", "right"),
            ("counts", ("scmrec", pair), own),
            ("counts", (peer, pair), theirs),
        )
        for title, pair, own, theirs in (inputs if large else inputs[:-1])
    ]
    return ratios(rows, "times faster")


def scanpy():
    """From counts to labels, beside scanpy's preprocessing, its `harmony_integrate` and a neighbour vote."""
    return counts("scanpy", large=False)


def scale():
    """`match` against the number of cells. This also draws docs/scaling.png."""
    inputs = [(mode, n) for n in (10_000, 100_000, MILLION) for mode in MODES]
    found = [run("engine", "arrays", mode, n, repeats=1) for mode, n in inputs]
    rows = [
        {"mode": m, "cells a side": n} | pick(own, "s", "GB")
        for (m, n), own in zip(inputs, found, strict=True)
    ]
    draw_scaling(rows)
    return rows


def modalities():
    """From counts to labels across modalities."""
    for pair, genome in (("snare_cortex", "mm10"), ("bmmc_granja", "hg19"), ("pbmc_teaseq", None)):
        genes = genome and str(data_folder() / "annotation" / f"genes_{genome}.tsv.gz")
        yield {"pair": f"`{pair}`"} | pick(run("modalities", pair, genes, repeats=1), "first s", "s")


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
        yield {"files GB": size} | pick(run("backed", folder, repeats=0), "s", "GB", "right")


def startup():
    """What the first call costs: with nothing compiled, as after installing, and in a later process."""
    for title, case in (
        ("counts to labels, `pbmc_kang_donors`", ("counts", "scmrec", "pbmc_kang_donors")),
        ("Gromov mode, 34,079 x 27,906", ("gromov", "scmrec", 34_079, 27_906)),
        ("`scmrec demo`, from start to exit", None),
    ):
        with tempfile.TemporaryDirectory() as cache:
            seconds = [
                run(*case, repeats=0, NUMBA_CACHE_DIR=cache)["s"]
                if case
                else shell("demo", NUMBA_CACHE_DIR=cache)
                for _ in range(2)
            ]
        yield {"call": title, "after installing, s": seconds[0], "in a later process, s": seconds[1]}


def functions():
    """Each public function of pp, tl and pl that takes AnnData, on small and large simulated input."""
    import scmrec

    names = [f"{module}.{name}" for module in ("pp", "tl", "pl") for name in getattr(scmrec, module).__all__]
    # These take no cells.
    names = [name for name in names if name not in ("pl.mrec_search", "pl.phemd", "tl.graph_scattering")]
    # Preparing again drops an alignment, so it comes last.
    names.sort(key=lambda name: name == "pp.mrec_prepare")
    found = run_all(
        [("function", (name, n), repeats) for n, repeats in ((2000, 1), (100_000, 0)) for name in names]
    )
    for name, small, large in sorted(zip(names, found, found[len(names) :], strict=False)):
        yield (
            {"function": f"`{name}`"}
            | pick(small, "s", prefix="2,000: ")
            | pick(large, "s", "GB", prefix="100,000: ")
        )


def shell(*words, **variables):
    """The seconds from the start of the command until it has written all."""
    words = [sys.executable, "-m", "scmrec", *words]
    return timed(lambda: subprocess.run(words, env=ENVIRONMENT | variables, capture_output=True, check=True))[
        1
    ]


def command():
    """Each subcommand, from start to exit."""
    from scmrec.datasets import simulated_rna, simulated_slices

    rows = {}
    for n in (2000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            *inputs, out = (Path(folder, f"{name}.h5ad") for name in ("query", "reference", "a", "b", "out"))
            for adata, path in zip((*simulated_rna(n, n), *simulated_slices(n, n)), inputs, strict=True):
                adata.obs["sample"] = np.arange(n) % 20
                adata.write_h5ad(path)
            for name, *words in (
                ("align", *inputs[:2], "--labels", "cell_type"),
                ("reference", inputs[1], "--labels", "cell_type"),
                ("integrate", inputs[0], "--batch-key", "sample"),
                ("register", *inputs[2:]),
            ):
                rows.setdefault(name, {"command": f"`scmrec {name}`"})[f"{n:,}: s"] = shell(
                    name, *words, "-o", out
                )
    return rows.values()


def draw_scaling(rows):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    for ax, column, title in zip(axes, ("s", "GB"), ("seconds", "GB beyond the input"), strict=True):
        for mode in MODES:
            points = [
                (row["cells a side"], row[column]) for row in rows if row["mode"] == mode and column in row
            ]
            ax.loglog(*zip(*points, strict=True), marker="o", label=mode)
        ax.set(xlabel="cells a side", ylabel=title)
        ax.grid(alpha=0.3)
    axes[0].legend(frameon=False)
    figure.savefig(HERE.parent / "docs" / "scaling.png", dpi=110)


def rounded(name, value):
    """A figure with no more digits than a second run would repeat."""
    if not isinstance(value, float):
        return value
    return f"{value:.1%}" if "right" in name else f"{value:.{int(value < 10) + int(value < 1)}f}"


def write(section, table):
    """Replace the table that follows the section's mark in the page."""
    mark = f"<!-- speed.py {section} -->\n"
    page, found = re.subn(
        rf"{re.escape(mark)}(\n(\|.*\n)+)?", lambda _: f"{mark}\n{table}\n", PAGE.read_text()
    )
    if not found:
        sys.exit(f"{PAGE} has no line {mark}")
    PAGE.write_text(page)


SECTIONS = {
    f.__name__: f
    for f in (
        counts,
        scanpy,
        modalities,
        gromov,
        unrecursed,
        million,
        balance,
        scale,
        backed,
        functions,
        command,
        startup,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--write", action="store_true", help="put the tables into docs/performance.md")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"No section {', '.join(unknown)}. Choose from {', '.join(SECTIONS)}.")
    for section in given.sections or SECTIONS:
        print(f"\n## {section}\n\n{SECTIONS[section].__doc__}\n", flush=True)
        table = markdown_table([{k: rounded(k, v) for k, v in row.items()} for row in SECTIONS[section]()])
        print(table, flush=True)
        if given.write:
            write(section, table)
