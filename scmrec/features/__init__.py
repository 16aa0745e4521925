"""From counts to coordinates: fitted on a sample of cells, then applied block by block."""

from scmrec.features._expression import find_features, kind_of_values, read_expression, read_values
from scmrec.features._prepare import prepare, prepare_alone, prepare_study
from scmrec.features._sketch import Draw, draw_cells, fit_budget
from scmrec.features.detect._assay import Input, Preparation
from scmrec.features.detect._modality import MODALITIES
from scmrec.features.embed._normalise import Normaliser
from scmrec.features.io._source import Source, open_source
from scmrec.features.links._peak_genes import peak_genes

__all__ = [
    "MODALITIES",
    "Draw",
    "Input",
    "Normaliser",
    "Preparation",
    "Source",
    "draw_cells",
    "find_features",
    "fit_budget",
    "kind_of_values",
    "open_source",
    "peak_genes",
    "prepare",
    "prepare_alone",
    "prepare_study",
    "read_expression",
    "read_values",
]
