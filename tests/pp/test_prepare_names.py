"""Names that carry a genome or an ID give the result of the plain names."""

import anndata
import numpy as np
import pytest

from scmrec import datasets
from scmrec.pp import mrec_prepare

KEY = "mrec_prepared"


@pytest.fixture
def rna():
    return datasets.simulated_rna(60, 80, n_genes=400, n_types=3)


def coordinates(query, reference, entry=KEY, **options):
    return mrec_prepare(query, reference, n_comps=5, copy=True, **options)[0].obsm[entry]


@pytest.mark.parametrize(
    "form",
    [
        "GRCh38_{symbol}",
        "mm10___{symbol}",
        "GRCh38-{symbol}",
        "GRCh38-2020-A_{symbol}",
        "{id}_{symbol}",
        "{id}.12|{symbol}",
        "{id}-{symbol}",
        "{symbol}_{id}",
        "{symbol} ({id}.3)",
        "hg19_{id}_{symbol}",
        "{symbol}|7157",
        "{symbol}__chr17",
    ],
)
def test_a_symbol_is_found_within_a_longer_name(rna, form):
    query, reference = rna
    query.var_names = reference.var_names = [f"HLA-{name}.1" for name in reference.var_names]
    expected = coordinates(query, reference)
    query.var_names = [form.format(symbol=name, id=f"ENSG{i:011d}") for i, name in enumerate(query.var_names)]
    np.testing.assert_allclose(coordinates(query, reference), expected, atol=1e-4)


def test_the_id_within_a_joined_name_meets_a_side_of_ids(rna):
    query, reference = rna
    reference.var_names = [f"ENSG{i:011d}.1" for i in range(400)]
    query.var_names = [f"{name}_ENSG{i:011d}" for i, name in enumerate(query.var_names)]
    assert mrec_prepare(query, reference, copy=True)[0].uns[KEY]["shared_features"] == 400


def test_of_two_genomes_the_one_that_fits_the_reference_is_read(rna):
    query, reference = rna
    expected = coordinates(query, reference)
    mouse = anndata.AnnData(5 * query.X[::-1, :300], query.obs)
    mouse.var_names, query.var_names = "mm10___" + query.var_names[:300], "GRCh38_" + query.var_names
    both = anndata.concat([mouse, query], axis=1)
    np.testing.assert_allclose(coordinates(both, reference), expected, atol=1e-4)


def test_peaks_with_a_genome_in_front_meet_peaks_and_genes():
    atac, rna, genes = datasets.simulated_atac_rna(100, 100, n_peaks=2000, n_genes=400, n_types=3)
    named = atac.copy()
    named.var_names = "hg19_" + atac.var_names
    np.testing.assert_allclose(coordinates(named, atac), coordinates(atac.copy(), atac), atol=1e-4)
    found, expected = (coordinates(side, rna, "mrec_linked", genes=genes) for side in (named, atac))
    np.testing.assert_allclose(found, expected, atol=1e-4)
