"""Preprocessing: what comes before an alignment."""

from scmrec.pp._prepare import mrec_prepare

__all__ = ["mrec_prepare"]
