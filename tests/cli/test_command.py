import resource
import signal
import subprocess
import sys

import anndata
import pandas as pd
import pytest

from scmrec import datasets, metrics, pp
from scmrec._cli import main

ALIGN = ["align", "query.h5ad", "reference.h5ad", "--labels", "cell_type"]


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def accuracy(path, column="mrec_cell_type"):
    obs = anndata.read_h5ad(path).obs
    return metrics.label_accuracy(obs[column], obs["cell_type"])


def test_align_writes_every_output_and_leaves_the_inputs(folder):
    before = contents(folder)
    outputs = {"-o": "out.h5ad", "--reference-output": "ref.h5ad", "--table": "t.tsv", "--plot": "p.png"}
    assert main([*ALIGN, "--key-added", "k", *(part for pair in outputs.items() for part in pair)]) == 0
    after = contents(folder)
    assert after.items() > before.items()
    assert after.keys() - before.keys() == set(outputs.values())
    assert after["p.png"].startswith(b"\x89PNG")
    assert accuracy("out.h5ad", "k_cell_type") > 0.95
    assert "X_k" in anndata.read_h5ad("ref.h5ad").obsm
    table = pd.read_csv("t.tsv", sep="\t", index_col="cell")
    assert list(table["k_cell_type"]) == list(anndata.read_h5ad("out.h5ad").obs["k_cell_type"])


def test_options_of_one_side_and_a_gene_table():
    query, reference, genes = datasets.simulated_atac_rna(300, 300, n_peaks=3000, n_genes=400, n_types=3)
    reference.layers["counts"], reference.X = reference.X, None
    query.write_h5ad("query.h5ad")
    reference.write_h5ad("reference.h5ad")
    genes.to_csv("genes.tsv", sep="\t", index=False)
    assert main([*ALIGN, "-o", "out.h5ad", "--genes", "genes.tsv", "--reference-layer", "counts"]) == 0
    assert accuracy("out.h5ad") > 0.9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "query.h5ad"], "would change the input query.h5ad"),
        (["-o", "link.h5ad"], "would change the input reference.h5ad"),
        (["-o", "nowhere/out.h5ad"], "Cannot write to the folder"),
        (["-o", "locked.h5ad"], "locked.h5ad is write-protected"),
        (["-o", "out.h5ad", "--impute", "gene1,gen2"], "'gen2' is not in reference.var_names"),
        (["-o", "sub"], "is a folder"),
        (["-o", "out.h5ad", "--reference-output", "./out.h5ad"], "another output"),
        (["-o", "out.h5ad", "--plot", "plot.txt"], "--plot plot.txt must end in .png"),
        (["-o", "out.h5ad", "--genes", "genes.gtf"], "genes.gtf does not exist"),
        (["-o", "out.h5ad", "--labels", "celltype"], "Did you mean 'cell_type'?"),
        (["-o", "out.h5ad", "--use-rep", "X", "--layer", "counts"], "--layer would do nothing"),
        (["-o", "out.h5ad", "--use-rep", "X"], '--mode "wasserstein"'),
    ],
)
def test_a_refusal_is_one_line_before_any_work(folder, monkeypatch, capsys, arguments, cause):
    (folder / "link.h5ad").symlink_to("reference.h5ad")
    (folder / "sub").mkdir()
    (folder / "locked.h5ad").touch(0o444)
    monkeypatch.setattr(pp, "mrec_prepare", lambda *_, **__: pytest.fail("The work began."))
    before = contents(folder)
    assert main([*ALIGN, *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert contents(folder) == before


def test_a_file_that_is_no_anndata_is_named(folder, capsys):
    (folder / "query.h5ad").write_text("cell,gene\n")
    assert main([*ALIGN, "-o", "out.h5ad"]) == 1
    assert "query.h5ad cannot be read" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError("No space left"), 1), (KeyboardInterrupt(), 130), (None, 143)]
)
def test_a_write_that_is_cut_short_keeps_the_earlier_output(folder, monkeypatch, fault, status):
    def write_half(_, path):
        path.write_text("half")
        raise fault or signal.raise_signal(signal.SIGTERM)

    (folder / "out.h5ad").write_text("earlier")
    before = contents(folder)
    monkeypatch.setattr(anndata.AnnData, "write_h5ad", write_half)
    with pytest.raises(SystemExit) as stop:
        sys.exit(main([*ALIGN, "-o", "out.h5ad", "--table", "table.csv"]))
    assert stop.value.code == status
    assert contents(folder) == before


def test_a_full_disk_ends_the_process_with_one_line(folder):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    # Fills numba's cache, whose files the limit would stop first.
    assert main([*ALIGN, "-o", "out.h5ad"]) == 0
    before = contents(folder)
    command = [sys.executable, "-B", "-m", "scmrec", *ALIGN, "-o", "out.h5ad"]
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1
    assert f"Cannot write out.h5ad to {folder}: File too large" in line
    assert contents(folder) == before


def test_a_run_without_any_output_is_a_fault_of_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(ALIGN)
    assert "at least one output" in capsys.readouterr().err


def test_the_demo_scores_real_cells(capsys):
    assert main(["demo"]) == 0
    (total,) = (line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("all "))
    assert int(total[2].rstrip("%")) >= 75


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "scmrec", "align", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--labels" in run.stdout
    assert "argparse" in run.stderr
    assert "numpy" not in run.stderr
