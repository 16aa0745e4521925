"""Preprocessing: what comes before an alignment."""

from scmrec.pp._integrate import mrec_integrate
from scmrec.pp._magic import magic
from scmrec.pp._prepare import mrec_prepare
from scmrec.pp._reference import mrec_reference
from scmrec.pp._sugar import sugar

__all__ = ["magic", "mrec_integrate", "mrec_prepare", "mrec_reference", "sugar"]
