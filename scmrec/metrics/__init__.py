"""How good a coupling is, and the distances between two sets of cells."""

from scmrec.metrics._distances import distortion, gromov_hausdorff_bound, worst_distortion
from scmrec.metrics._distortion import Estimate, sampled_distortion
from scmrec.metrics._pairs import draw, sample_pairs
from scmrec.metrics._scores import error_curve_area, foscttm, label_accuracy
from scmrec.metrics._shared import hausdorff, transport_distance, wasserstein

__all__ = [
    "Estimate",
    "distortion",
    "draw",
    "error_curve_area",
    "foscttm",
    "gromov_hausdorff_bound",
    "hausdorff",
    "label_accuracy",
    "sample_pairs",
    "sampled_distortion",
    "transport_distance",
    "wasserstein",
    "worst_distortion",
]
