import re
from pathlib import Path

import numpy as np
import pytest

import scmrec

ROOT = Path(__file__).parents[1]


def run_examples(page, **names):
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(code, names)
    return names


def test_the_example_of_own_black_boxes_gives_a_coupling():
    names = run_examples("docs/method.md")
    matching, truth = names["matching"], np.asarray(names["query"].obs["cell_type"])
    assert (np.asarray(names["reference"].obs["cell_type"])[matching.mapping] == truth).mean() > 0.99
    np.testing.assert_allclose(matching.coupling.sum(axis=0), 1 / 1500, rtol=1e-4)


def test_the_readme_example_labels_the_query():
    import matplotlib.pyplot as plt

    query = run_examples("README.md")["query"]
    plt.close("all")
    assert (query.obs["mrec_cell_type"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.7


def test_the_page_on_a_frozen_reference_labels_two_queries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = run_examples("docs/frozen.md")["study"]
    assert (study.obs["mrec_cell_type"] == study.obs["cell_type"]).mean() > 0.95
    assert study.obsm["X_mrec"].shape == (600, 50)


@pytest.mark.filterwarnings("ignore:::scanpy", "ignore:FigureCanvasAgg is non-interactive")
def test_the_page_on_plots_draws_a_transferred_umap_and_imputed_genes(tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    query, reference = scmrec.datasets.pbmc()
    scmrec.pp.mrec_prepare(query, reference)
    scmrec.tl.mrec_align(query, reference, labels="cell_type")
    reference.obsm["X_umap"] = reference.obsm["X_mrec"][:, :2]
    run_examples("docs/plots.md", scmrec=scmrec, query=query, reference=reference)
    (ax,) = (ax for n in plt.get_fignums() for ax in plt.figure(n).axes if ax.get_title() == "CD3D")
    plt.close("all")
    np.testing.assert_allclose(
        np.sort(ax.collections[0].get_array()), np.sort(query.obsm["mrec_imputed"]["CD3D"])
    )
