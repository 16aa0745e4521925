"""Sides that measure the same features, up to a batch effect."""

from scmrec.models.batch._model import align, common_frame, fit
from scmrec.models.batch._samples import sample_sides
from scmrec.models.batch._study import StudyModel, embed_study, fit_study

__all__ = ["StudyModel", "align", "common_frame", "embed_study", "fit", "fit_study", "sample_sides"]
