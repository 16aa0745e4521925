"""Sides that have only their geometry in common."""

from scmrec.models.gromov._model import align, fit

__all__ = ["align", "fit"]
