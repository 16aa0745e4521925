"""The figures of docs/slices.md.

python benchmarks/slices.py accuracy [--seeds 5] [--only REGEX] [--off MECHANISM] [--set NAME=VALUE]
python benchmarks/slices.py unrelated
python benchmarks/slices.py speed [--peers PYTHON] [--small]

The peers need an environment of their own: pip install paste-bio paste2 moscot "POT<0.9.5".
"""

import argparse
import json
import os
import re
import subprocess
import sys
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import slices_cases
from common import label_scores, print_table
from mechanisms import changed
from scipy.spatial import KDTree

import scmrec
from scmrec.models.spatial import _level, _model, _slice

HERE = Path(__file__).parent
WARNINGS = ("unrelated", "symmetric", "ambiguous")
# Seconds after which a peer is stopped: on the whole pair, and on the sample.
LONG, SHORT = 300, 60


def equal_weights(slices, *, paired):
    sides = _slice.spatial_components(slices, paired=paired)
    return [replace(side, strengths=np.ones_like(side.strengths)) for side in sides]


def one_kind_of_axes(paired):
    return lambda slices, **_: _slice.spatial_components(slices, paired=paired)


def coarse_only(x, y, at_most=None, pyramid=_model._pyramid):
    return pyramid(x, y, 1) * 2


#: For each mechanism, the name to replace and what takes its place.
SWITCHES = {
    "strengths": (_model, "spatial_components", equal_weights),
    "paired-axes": (_model, "spatial_components", one_kind_of_axes(paired=False)),
    "common-axes": (_model, "spatial_components", one_kind_of_axes(paired=True)),
    "fine-levels": (_model, "_pyramid", coarse_only),
    "overlap": (_level, "overlap_of", lambda own, seen: np.ones(seen.shape[:-1], np.float32)),
}


def register(case, seed):
    """The registered query, and the kinds of warning that came with it."""
    query, reference = case.posed(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scmrec.tl.mrec_register(query, reference, labels="cell_type", transform=case.transform, rng=seed)
    return query, [kind for kind in WARNINGS if any(kind in str(each.message) for each in caught)]


def judge(case, query):
    """One run's scores. The overlap is within 2 spacings of the reference, and the outside beyond 8."""
    registered, fixed = query.obsm["mrec_registered"], KDTree(case.reference.obsm["spatial"])
    spacing = np.median(fixed.query(fixed.data, 2)[0][:, 1])
    gaps = fixed.query(registered if case.truth is None else case.truth)[0] / spacing
    agreement, inside = query.obs["mrec_agreement"].to_numpy(), gaps < 2
    labels = case.query.obs["cell_type"][inside], query.obs["mrec_cell_type"][inside]
    return {
        "score": case.score(registered),
        "error, %": case.error(registered),
        "labels inside": label_scores(*labels, case.reference.obs["cell_type"])[0],
        "agreement inside": agreement[inside].mean(),
        "outside": agreement[gaps > 8].mean() if (gaps > 8).any() else np.nan,
        "evidence": query.uns["mrec"]["notes"]["evidence"],
    }


def table(cases, options):
    """Means over the seeds, each of which moves the query anew, and the worst error."""
    rows = []
    for case in cases:
        if re.search(options.only, f"{case.group} {case.name}"):
            queries, kinds = zip(*(register(case, seed) for seed in range(options.seeds)), strict=True)
            runs = [judge(case, query) for query in queries]
            means = {name: np.mean([run[name] for run in runs]) for name in runs[0]}
            means["worst error, %"] = max(run["error, %"] for run in runs)
            counts = {kind: sum(kind in each for each in kinds) for kind in WARNINGS}
            warned = ", ".join(f"{kind} {count}" for kind, count in counts.items() if count)
            figures = {name: "" if np.isnan(value) else float(value) for name, value in means.items()}
            rows.append({"data": case.group, "case": case.name, **figures, "warnings": warned})
    print_table(rows)


def timing(python, tool, data, n_cells, repeats=0, limit=None):
    command = [python, str(HERE / "slices_timing.py"), json.dumps([tool, data, n_cells, repeats])]
    row = {"data": data, "cells a side": f"{n_cells:,}" if n_cells else "all", "tool": tool}
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit, env=environment)
    except subprocess.TimeoutExpired:
        return row | {"first, s": f"over {limit}"}
    if done.returncode:
        sys.exit(f"{tool} failed:\n{done.stderr[-2000:]}")
    return row | json.loads(done.stdout.splitlines()[-1])


def speed(options):
    whole, sample, many = (200, 150, 10_000) if options.small else (None, 600, 1_000_000)
    timing(sys.executable, "scmrec", "simulated", 2000)  # Compiles the kernels, as one does once for all.
    rows = [timing(sys.executable, "scmrec", "dlpfc_visium", whole, 5)]
    rows += [timing(options.peers, "paste", "dlpfc_visium", whole, limit=LONG)]
    rows += [timing(sys.executable, "scmrec", "dlpfc_visium", sample, 5)]
    rows += [
        timing(options.peers, tool, "dlpfc_visium", sample, limit=SHORT) for tool in ("paste2", "moscot")
    ]
    rows += [timing(sys.executable, "scmrec", "simulated", n_cells, 1) for n_cells in (many // 10, many)]
    print_table(rows)
    theirs = rows[1]["first, s"]
    bound, theirs = ("at least ", LONG) if isinstance(theirs, str) else ("", theirs)
    for call in ("first", "warm"):
        lead, growth = theirs / rows[0][f"{call}, s"], rows[-1][f"{call}, s"] / rows[-2][f"{call}, s"]
        print(f"\n{call} call: {bound}{lead:.0f} times as fast as PASTE.")
        print(f"{call} call: ten times the cells take {growth:.1f} times as long.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("section", choices=["accuracy", "unrelated", "speed"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="", help="a pattern for the cases' names")
    parser.add_argument("--off", choices=SWITCHES, action="append", default=[])
    parser.add_argument("--set", action="append", default=[], help="such as models.spatial._field._BLUR=1")
    parser.add_argument("--peers", default=sys.executable, help="the Python that has the peers")
    parser.add_argument("--small", action="store_true", help="only check that every tool runs")
    options = parser.parse_args()
    if options.section == "speed":
        return speed(options)
    with changed([], options.set), ExitStack() as stack:
        for mechanism in options.off:
            stack.enter_context(mock.patch.object(*SWITCHES[mechanism]))
        return table(
            slices_cases.related() if options.section == "accuracy" else slices_cases.unrelated(), options
        )


if __name__ == "__main__":
    main()
