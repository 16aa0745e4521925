import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from scmrec import pl


@pytest.fixture
def samples():
    obs = pd.DataFrame({"drug": ["$a^$", "b", None], "dose": [1, np.nan, 3]}, index=["$s_$", "t", "u"])
    yield anndata.AnnData(np.eye(3), obs=obs, obsm={"X_phemd": np.arange(9.0).reshape(3, 3)})
    plt.close("all")


@pytest.mark.parametrize("color", [None, "drug", "dose", "1"])
def test_every_sample_is_drawn_and_named(samples, color):
    ax = pl.phemd(samples, color=color, show=False)
    ax.figure.canvas.draw()
    drawn = np.concatenate([points.get_offsets() for points in ax.collections])
    assert sorted(drawn.tolist()) == samples.obsm["X_phemd"][:, :2].tolist()
    assert [text.get_text() for text in ax.texts] == list(samples.obs_names)


def test_labels_get_a_legend(samples):
    legend = pl.phemd(samples, color="drug", show=False).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["$a^$", "b"]


def test_cells_are_refused_in_place_of_samples():
    with pytest.raises(KeyError, match=r"tl\.phemd returns"):
        pl.phemd(anndata.AnnData(np.eye(2)))
