"""Sides that measure different things, of which some are linked."""

from scmrec.models.fused._model import ALPHA, align, fit

__all__ = ["ALPHA", "align", "fit"]
