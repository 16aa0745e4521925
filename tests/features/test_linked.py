"""Two modalities, from counts to labels."""

import anndata
import numpy as np
import pandas as pd
import pytest

import scmrec
from scmrec import AlignmentWarning


@pytest.fixture(scope="module")
def simulated():
    return scmrec.datasets.simulated_atac_rna(500, 500, n_peaks=3000, n_genes=600)


@pytest.fixture
def peaks_and_genes(simulated):
    return tuple(each.copy() for each in simulated)


@pytest.fixture
def two_rna():
    return scmrec.datasets.simulated_rna(400, 400, n_genes=400)


def accuracy(query, reference, truth=None, **options):
    scmrec.pp.mrec_prepare(query, reference, **options)
    scmrec.tl.mrec_align(query, reference, labels="cell_type")
    truth = query.obs if truth is None else truth
    return np.mean(query.obs["mrec_cell_type"].to_numpy(object) == truth["cell_type"].to_numpy(object))


def test_peaks_against_genes_either_way_round(peaks_and_genes):
    atac, rna, genes = peaks_and_genes
    assert accuracy(atac, rna, genes=genes) > 0.9
    linked = atac.uns["mrec_prepared"]["linked_features"]
    assert accuracy(rna, atac, genes=genes) > 0.9
    assert 0 < linked == rna.uns["mrec_prepared"]["linked_features"] <= rna.n_vars


def test_spellings_order_and_var_change_no_link(peaks_and_genes):
    atac, rna, genes = peaks_and_genes
    scmrec.pp.mrec_prepare(atac, rna, genes=genes)
    other = atac[:, ::-1].copy()
    other.var_names = other.var_names.str.replace("chr", "").str.replace(r"[:-]", "_", regex=True)
    rna.var = genes.set_index("gene").loc[rna.var_names]
    rna.var_names = rna.var_names.str.lower()
    scmrec.pp.mrec_prepare(other, rna)
    np.testing.assert_allclose(other.obsm["mrec_linked"], atac.obsm["mrec_linked"], atol=0.02)


def test_an_empty_cell_stays_unassigned(peaks_and_genes):
    atac, rna, genes = peaks_and_genes
    atac.X = atac.X.multiply(np.arange(atac.n_obs)[:, None] > 0).tocsr()
    assert accuracy(atac, rna, genes=genes) > 0.9
    assert atac.obs["mrec_cell_type"].isna().tolist() == [True] + [False] * (atac.n_obs - 1)


@pytest.mark.parametrize("n_cells", [1, 3])
@pytest.mark.filterwarnings("ignore::scmrec.AlignmentWarning")
def test_a_query_of_a_few_cells_gets_labels(peaks_and_genes, n_cells):
    atac, rna, genes = peaks_and_genes
    few = atac[:n_cells].copy()
    accuracy(few, rna, genes=genes)
    assert few.obs["mrec_cell_type"].notna().all()


def test_shuffled_links_warn_and_lower_the_confidence(peaks_and_genes):
    atac, rna, genes = peaks_and_genes
    rna.var_names = np.random.default_rng(0).permutation(rna.var_names)
    with pytest.warns(AlignmentWarning) as caught:
        accuracy(atac, rna, genes=genes)
    assert "no better than shuffled" in str(caught[0].message)
    assert atac.obs["mrec_cell_type_confidence"].max() < 0.3


def test_without_links_it_takes_geometry_and_says_so(peaks_and_genes):
    atac, rna, _ = peaks_and_genes
    with pytest.warns(AlignmentWarning) as caught:
        accuracy(atac, rna)
    assert "genes=" in str(caught[0].message)
    assert atac.uns["mrec"]["params"]["mode"] == "gromov"


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"chrom": "scaffold_9"}, "No peak overlaps"), ({"gene": "unc-22"}, "names none of the reference's")],
)
def test_genes_that_do_not_fit_are_refused(peaks_and_genes, change, cause):
    atac, rna, genes = peaks_and_genes
    with pytest.raises(ValueError, match=cause):
        scmrec.pp.mrec_prepare(atac, rna, genes=genes[["gene", "chrom", "start", "end"]].assign(**change))
    assert not atac.obsm


def test_orthologues_give_the_space_that_equal_names_give(two_rna):
    query, reference = two_rna
    scmrec.pp.mrec_prepare(query, reference)
    renamed = query.copy()
    renamed.var_names = "fish_" + query.var_names
    links = pd.DataFrame({"fish": renamed.var_names, "mouse": query.var_names})
    scmrec.pp.mrec_prepare(renamed, reference, links=links)
    assert renamed.uns["mrec_prepared"]["mode"] == "wasserstein"
    np.testing.assert_allclose(*(a.obsm["mrec_prepared"][:, :5] for a in (renamed, query)), atol=0.1)


def test_links_replace_an_antibodys_gene_and_keep_the_others(two_rna):
    query, reference = two_rna
    common = np.argsort(-np.asarray(reference.X.sum(axis=0)).ravel())[:4]
    reference.var_names = pd.Series(reference.var_names).replace(
        dict(zip(reference.var_names[common], ["MS4A1", "CD4", "NCAM1", "OTHER"], strict=True))
    )
    protein = query[:, common].copy()
    protein.var_names = ["CD20", "CD4", "CD56", "CD999"]

    def n_linked(rows):
        scmrec.pp.mrec_prepare(protein, reference, links=rows and pd.DataFrame(rows))
        return protein.uns["mrec_prepared"]["linked_features"]

    assert [n_linked(rows) for rows in (None, [("CD999", "OTHER", 1)], [("CD20", "MS4A1", 0)])] == [3, 4, 2]


@pytest.mark.parametrize("in_obsm", [True, False])
def test_two_markers_orient_a_symmetric_tissue(in_obsm):
    rng = np.random.default_rng(0)
    cells, spots, peaks = (rng.random((n, 2)) for n in (600, 600, 40))
    peaks[:2] = [[0, 0], [1, 0]]

    def expression(places):
        values = np.exp(-np.square(places[:, None] - peaks).sum(axis=2) / 0.5)
        return pd.DataFrame(values + 0.02 * rng.random(values.shape)).add_prefix("gene").rename(index=str)

    query, markers = anndata.AnnData(expression(cells)), expression(spots).iloc[:, :2]
    atlas = anndata.AnnData(markers if in_obsm else markers.assign(x=spots[:, 0], y=spots[:, 1]))
    atlas.obsm["spatial" if in_obsm else "place"] = spots
    scmrec.pp.mrec_prepare(query, atlas)
    scmrec.tl.mrec_align(query, atlas)
    found = spots[query.obs["mrec_match"].astype(int)]
    assert np.linalg.norm(found - cells, axis=1).mean() < 0.1


@pytest.mark.parametrize(
    ("name", "genome", "least"),
    [
        ("snare_cortex", "mm10", 0.635),
        ("bmmc_granja", "hg19", 0.97),
        ("pbmc_teaseq", None, 0.78),
        ("pbmc10k_cite", None, 0.94),
    ],
)
def test_real_pairs_without_a_warning(real_pair, data_folder, name, genome, least):
    query, reference, truth = real_pair(f"modalities/{name}")
    genes = genome and data_folder / "annotation" / f"genes_{genome}.tsv.gz"
    right = accuracy(query, reference, truth, genes=genes)
    assert right >= least
    assert abs(query.obs["mrec_cell_type_confidence"].mean() - right) < 0.1


def test_the_wrong_species_is_refused(real_pair, data_folder):
    query, reference, _ = real_pair("modalities/bmmc_granja")
    with pytest.raises(ValueError, match="another species"):
        scmrec.pp.mrec_prepare(query, reference, genes=data_folder / "annotation" / "genes_mm10.tsv.gz")
