"""From counts to coordinates: fitted on a sample of cells, then applied block by block."""

from scmrec.features._assay import Input, Preparation
from scmrec.features._modality import MODALITIES
from scmrec.features._prepare import prepare

__all__ = ["MODALITIES", "Input", "Preparation", "prepare"]
