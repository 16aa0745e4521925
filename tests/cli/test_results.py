"""What the command says and writes about an alignment."""

import csv
import re
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

from scmrec._cli import main

ALIGN = ["align", "query.h5ad", "reference.h5ad", "--labels", "cell_type"]
ODD = ["=1+1", "<script>alert('$^$')</script>", "-1"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def relabel(reference, names):
    reference.obs["cell_type"] = reference.obs["cell_type"].cat.rename_categories(names)
    reference.write_h5ad("reference.h5ad")


def test_the_summary_counts_each_label_and_the_doubtful_cells(pair, capsys):
    pair[0].X = pair[0].X.multiply(np.arange(150)[:, None] >= 30).tocsr()
    pair[0].write_h5ad("query.h5ad")
    relabel(pair[1], ["a", "b", "c\x1b[2J"])
    assert main([*ALIGN, "--table", "t.csv", "--strict"]) == 0
    said, table = capsys.readouterr().out, pd.read_csv("t.csv")
    for name, count in table["mrec_cell_type"].fillna("(no label)").value_counts().items():
        assert re.search(rf"^{re.escape(repr(name)[1:-1])} +{count} ", said, re.MULTILINE)
    doubtful = (table["mrec_cell_type_confidence"] < 0.5).mean()
    assert f"No warnings, but {doubtful:.1%} of the cells" in said
    assert doubtful >= 0.2


def test_a_doubt_is_in_the_summary_and_the_report_and_fails_a_strict_run(pair, capsys):
    pair[0].var_names = [f"CD{i}" if i < 100 else f"other{i}" for i in range(400)]
    pair[0][:, :100].copy().write_h5ad("query.h5ad")
    assert main([*ALIGN, "--report", "r.html", "--strict"]) == 3
    assert "geometry alone" in capsys.readouterr().err
    assert not Path("r.html").exists()
    assert main([*ALIGN, "--report", "r.html"]) == 0
    said = capsys.readouterr()
    assert "Warning: No varying feature" in said.out
    assert said.err.startswith("scmrec: warning: No varying feature")
    assert "In doubt" in Page("r.html").texts
    assert any(text.startswith("No varying feature") for text in Page("r.html").texts)


def test_mostly_doubtful_cells_fail_a_strict_run(pair):
    pair[0].X = pair[0].X.multiply(np.arange(150)[:, None] >= 90).tocsr()
    pair[0].write_h5ad("query.h5ad")
    assert main([*ALIGN, "--table", "t.csv", "--strict"]) == 3


@pytest.mark.parametrize(("name", "delimiter"), [("t.csv", ","), ("t.TSV", "\t")])
def test_no_text_in_the_table_is_a_formula(pair, name, delimiter):
    relabel(pair[1], ODD)
    pair[0].obs_names = [f"@cell{i}" for i in range(150)]
    pair[0].write_h5ad("query.h5ad")
    assert main([*ALIGN, "--table", name, "-o", "out.h5ad", "--key-added", "+k"]) == 0
    with Path(name).open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert {row["'+k_cell_type"] for row in rows} == {"'=1+1", *ODD[1:]}
    assert rows[0]["cell"] == "'@cell0"
    assert set(anndata.read_h5ad("out.h5ad").obs["+k_cell_type"]) == set(ODD)


def test_the_report_is_one_page_in_which_labels_stay_text(pair):
    relabel(pair[1], ODD)
    Path("query.h5ad").rename("<b>.h5ad")
    assert main(["align", "<b>.h5ad", *ALIGN[2:], "--report", "r.html"]) == 0
    page = Page("r.html")
    assert {*ODD, "<b>.h5ad"} <= set(page.texts)
    assert not {"script", "b", "link"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert [b64decode(each.removeprefix("data:image/png;base64,"))[:4] for each in sources] == [
        b"\x89PNG"
    ] * 4


def test_probabilities_genes_and_the_umap_are_in_the_file_and_the_table(pair):
    reference = pair[1]
    reference.obsm["X_umap"] = 10.0 * np.eye(3)[reference.obs["cell_type"].cat.codes, :2]
    reference.layers["umi_matrix"], reference.X = reference.X, None
    relabel(reference, ["a", "b", "c"])
    genes = list(reference.var_names[:3])
    extras = ["--probabilities", "--umap", "--impute", ", ".join(genes[:2]), "--impute", genes[2]]
    assert (
        main([*ALIGN, *extras, "--reference-layer", "umi_matrix", "--table", "t.csv", "-o", "out.h5ad"]) == 0
    )
    table, out = pd.read_csv("t.csv"), anndata.read_h5ad("out.h5ad")
    chances = table[[f"mrec_cell_type_probabilities_{name}" for name in "abc"]].to_numpy()
    assert list(np.array([*"abc"])[chances.argmax(axis=1)]) == list(table["mrec_cell_type"])
    np.testing.assert_allclose(
        table[[f"mrec_imputed_{g}" for g in genes]], out.obsm["mrec_imputed"], rtol=1e-6
    )
    assert list(table["mrec_X_umap_1"] > 5) == list(table["mrec_cell_type"] == "a")


# UMAP warns on import that it lacks TensorFlow.
@pytest.mark.filterwarnings("ignore::ImportWarning")
def test_a_reference_without_a_umap_gets_one(monkeypatch):
    monkeypatch.setattr("scmrec._cli._umap._CELLS", 120)
    assert main([*ALIGN, "--umap", "-o", "out.h5ad", "--reference-output", "ref.h5ad"]) == 0
    query, reference = map(anndata.read_h5ad, ("out.h5ad", "ref.h5ad"))
    gaps = np.linalg.norm(query.obsm["mrec_X_umap"][:, None] - reference.obsm["X_umap"], axis=2)
    nearest = reference.obs["cell_type"].to_numpy()[gaps.argmin(axis=1)]
    assert np.mean(nearest == query.obs["cell_type"].to_numpy()) > 0.95
