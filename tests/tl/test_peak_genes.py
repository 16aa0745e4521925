import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from scmrec import datasets, pp, tl

GENES = pd.DataFrame(
    {
        "gene": ["A", "B", "C"],
        "chrom": ["1", "1", "2"],
        "start": [1001, 50_001, 1001],
        "end": [3000, 60_000, 3000],
    }
).assign(strand=["+", "-", "+"])
PEAKS = [
    "chr1:1400-1600",
    "chr1:20000-20200",
    "chr1:60900-61098",
    "chr1:900000-900100",
    "chr2:0-100",
    "chr3:1-9",
]


@pytest.fixture
def pair():
    """Three types. The first peak opens with A, the second against it, and the third with B."""
    rng, types = np.random.default_rng(0), np.arange(900) % 3
    chances = np.array([[9, 1, 1, 5, 0, 9], [1, 9, 9, 5, 0, 9], [1, 9, 1, 5, 0, 9]]) / 10
    atac = anndata.AnnData(1.0 * (rng.random((900, 6)) < chances[types]), var=pd.DataFrame(index=PEAKS))
    rates = np.array([[20, 1, 5, 50], [1, 20, 5, 50], [1, 1, 5, 69]])
    rna = anndata.AnnData(1.0 * rng.poisson(rates[types]), var=pd.DataFrame(index=[*"ABCD"]))
    for side in (atac, rna):
        side.obsm["place"] = 9 * np.eye(3)[types] + rng.normal(size=(900, 3))
    return atac, rna


def links(query, reference, **options):
    tl.mrec_align(query, reference, use_rep="place", mode="wasserstein", correct=False)
    return tl.mrec_peak_genes(query, reference, **{"genes": GENES, **options})


@pytest.mark.parametrize("order", [1, -1], ids=["ATAC query", "RNA query"])
def test_planted_links_come_first_with_their_sign_and_distance(pair, order):
    table = links(*pair[::order])
    assert list(table.columns) == ["peak", "gene", "distance", "correlation"]
    assert table["correlation"].is_monotonic_decreasing
    found = table.set_index(["peak", "gene"])
    assert len(found) == 7
    assert found["distance"][:2].to_dict() == {(PEAKS[0], "A"): 500, (PEAKS[2], "B"): 1000}
    assert found["correlation"].iloc[1] > 0.9
    assert found["correlation"][PEAKS[1], "A"] < -0.9
    assert found["correlation"][PEAKS[4], "C"] == 0


def test_the_window_is_measured_from_the_start_on_the_genes_strand(pair):
    assert [len(links(*pair, window=window)) for window in (500, 999, 1000)] == [1, 2, 3]


def test_the_genes_own_coordinates_serve(pair):
    pair[1].var["interval"] = ["chr1:1000-1001", "chr1:59999-60000", "chr2:1000-1001", "NA"]
    pd.testing.assert_frame_equal(links(*pair, genes=None), links(*pair))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"genes": None}, "with genes="),
        ({"window": 10}, "No peak lies within 10"),
        ({"window": -1}, "window=-1"),
    ],
)
def test_what_gives_no_link_is_refused(pair, options, cause):
    with pytest.raises(ValueError, match=cause):
        links(*pair, **options)


def test_two_rna_sides_and_a_handful_of_cells_are_refused(pair):
    with pytest.raises(ValueError, match="peaks on one side"):
        links(pair[1].copy(), pair[1])
    with pytest.raises(ValueError, match="at least 10 matched"):
        links(pair[0][:5].copy(), pair[1])


def test_no_array_of_cells_by_peaks_or_peaks_by_genes_is_made():
    rng, n_cells, n_peaks, n_genes = np.random.default_rng(0), 2000, 200_000, 2000
    atac, rna = (
        anndata.AnnData(
            sparse.csr_matrix(sparse.random_array((n_cells, n), density=100 / n, random_state=rng).ceil())
        )
        for n in (n_peaks, n_genes)
    )
    atac.var_names = [f"chr1:{at}-{at + 500}" for at in range(0, 500 * n_peaks, 500)]
    rna.var_names = [f"gene{i}" for i in range(n_genes)]
    rna.var["interval"] = [f"chr1:{at}-{at + 1}" for at in range(0, 50_000 * n_genes, 50_000)]
    atac.obsm["place"] = rna.obsm["place"] = rng.normal(size=(n_cells, 5))
    links(atac[:, :9].copy(), rna, genes=None)
    tracemalloc.start()
    try:
        assert len(links(atac, rna, genes=None, window=25_000)) > 190_000
        assert tracemalloc.get_traced_memory()[1] < 4 * n_cells * n_peaks / 5
    finally:
        tracemalloc.stop()


def test_prepared_sides_give_links_without_a_doubt():
    atac, rna, genes = datasets.simulated_atac_rna(500, 500, n_peaks=20_000, n_genes=1000)
    pp.mrec_prepare(atac, rna, genes=genes)
    tl.mrec_align(atac, rna, labels="cell_type")
    table = tl.mrec_peak_genes(atac, rna, genes=genes)
    assert table["distance"][:200].median() < table["distance"].median() / 2


def test_the_genes_of_another_species_are_refused(real_pair, data_folder):
    atac, rna, _ = real_pair("modalities/bmmc_granja")
    pp.mrec_prepare(atac, rna, genes=data_folder / "annotation" / "genes_hg19.tsv.gz")
    tl.mrec_align(atac, rna)
    with pytest.raises(ValueError, match="another species"):
        tl.mrec_peak_genes(atac, rna, genes=data_folder / "annotation" / "genes_mm10.tsv.gz")
