"""Antibodies' names, against genes and against another panel."""

import anndata
import numpy as np
import pandas as pd
import pytest

from scmrec import datasets, pp
from scmrec.features.detect._modality import declared_columns, named_modality
from scmrec.features.links._antibodies import link_antibodies
from scmrec.features.links._table import Lookup

HUMAN = (
    "NCAM1 MS4A1 HLA-DRA HLA-E CCR7 PDCD1 CD4 ITGA2B CD3E TRDC TRAC IGHD TIGIT CD19 CD44 PTPRC SIGLEC7 CD8A"
)
MOUSE = "Cd8a Cd8b1 Cd24a Fcgr3 Ly6g Cd44"


def genes_of(antibody, genes):
    genes = pd.Index(genes.split())
    rows, columns = link_antibodies(pd.Index(["CD4 isotype control", antibody]), Lookup.of_names([genes]))
    assert 0 not in rows
    return " ".join(sorted(set(genes[columns])))


@pytest.mark.parametrize(
    ("antibody", "genes"),
    [
        ("CD56_TotalSeqB", "NCAM1"),
        ("CD56TotalSeqB", "NCAM1"),
        ("adt_CD20", "MS4A1"),
        ("AB_CD20", "MS4A1"),
        ("HLA.DR", "HLA-DRA"),
        ("HLAE", "HLA-E"),
        ("CD197 (CCR7)", "CCR7"),
        ("PD-1", "PDCD1"),
        ("Siglec-7", "SIGLEC7"),
        ("CD4.1", "CD4"),
        ("Hu.CD3_UCHT1", "CD3E"),
        ("TCR\N{GREEK SMALL LETTER GAMMA}/\N{GREEK SMALL LETTER DELTA}", "TRDC"),
        ("Hu.TCR.AB", "TRAC"),
        ("CCR7|CCR7|AHS0273|pAbO", "CCR7"),
        ("CCR7-CCR7-AHS0273-pAbO", "CCR7"),
        ("Leu-12:SJ25C1|CD19|AHS0030|pAbO", "CD19"),
        ("IgD_TotalA", "IGHD"),
        ("TIGIT-1", "TIGIT"),
        ("142Nd_CD19", "CD19"),
        ("Cd114_CD19", "CD19"),
        ("CD19(Nd142)Di", "CD19"),
        ("TotalSeq-C0072_anti-human_CD4_Antibody", "CD4"),
        ("anti-mouse/human CD44", "CD44"),
        ("CD8a-BV421", "CD8A"),
        ("CD45.RA", ""),
        ("CD45RA:HI100|PTPRC|AHS0009|pAbO", ""),
    ],
)
def test_a_name_gives_its_genes(antibody, genes):
    assert genes_of(antibody, HUMAN) == genes


def test_mouse_genes_with_names_of_their_own():
    found = [genes_of(antibody, MOUSE) for antibody in ("Ms.CD8b", "CD24", "CD16/32", "Ly-6G")]
    assert found == ["Cd8b1", "Cd24a", "Fcgr3", "Ly6g"]


def panel(counts, names):
    return anndata.AnnData(counts.astype(np.float32), var=pd.DataFrame(index=names))


def test_two_panels_share_a_target_however_it_is_written():
    plain = ["CD3", "CD4", "CD19", "CD14", "CD8", "CD197", "CD45RA", "CD45RO", "TIGIT", "Siglec-7"]
    other = [
        *plain[:4],
        "Hu.CD8a",
        "CCR7|CCR7|AHS0273|pAbO",
        "145Nd_CD45RA",
        "CD45RO_TotalSeqB",
        "TIGIT-1",
        "Siglec-9",
    ]
    counts = np.random.default_rng(0).poisson(np.arange(1, 11) * 20, (50, 10))
    query, reference = panel(counts[:, ::-1], other[::-1]), panel(counts, plain)
    pp.mrec_prepare(query, reference)
    assert query.uns["mrec_prepared"]["shared_features"] == 9
    np.testing.assert_allclose(query.obsm["mrec_prepared"], reference.obsm["mrec_prepared"], atol=1e-5)


def test_antibodies_without_a_gene_are_recorded():
    cells, reference = datasets.simulated_rna(100, 100, n_genes=400)
    reference.var_names = ["CD4", "NCAM1", *reference.var_names[2:]]
    query = panel(cells.X[:, :4].toarray() + np.arange(100)[:, None] % 3, ["CD4", "CD56", "CD45RA", "CD999"])
    pp.mrec_prepare(query, reference)
    assert query.uns["mrec_prepared"]["antibodies_without_gene"] == ["CD45RA", "CD999"]


@pytest.mark.parametrize(
    ("names", "modality"),
    [
        ("CD3D CD3E CD4 CD8A CD14 CD19 CD79A CCR7 NCAM1 MS4A1 IL7R FOXP3", None),
        ("Cd3e Cd4 Cd8a Cd19 Cd68 Ptprc Itgam", None),
        ("CD3e CD4 CD8a CD14 CD19 CCR7 CXCR5 CTLA4 CD45RA CD56 EpCAM", "protein"),
        ("CCR7 CD4 CD38 CD27 CD28", "protein"),
    ],
)
def test_a_panel_of_immune_genes_is_not_protein(names, modality):
    assert named_modality(pd.Index(names.split())) == modality


def test_xeniums_proteins_are_protein():
    var = pd.DataFrame({"feature_types": ["Gene Expression", "Protein Expression", "Negative Control Probe"]})
    assert {kind: list(at) for kind, at in declared_columns(var).items()} == {"rna": [0], "protein": [1]}
