"""Sides that measure the same features, up to a batch effect."""

from scmrec.models.batch._model import align, common_frame, fit

__all__ = ["align", "common_frame", "fit"]
