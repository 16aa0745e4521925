"""Plots. They change nothing in the objects, and take `ax=` and `show=` as scanpy's do."""

from scmrec.pl._composition import mrec_composition
from scmrec.pl._confidence import mrec_confidence
from scmrec.pl._matching import mrec_matching
from scmrec.pl._novelty import mrec_novelty
from scmrec.pl._phemd import phemd
from scmrec.pl._registration import mrec_registration
from scmrec.pl._search import mrec_search
from scmrec.pl._transitions import mrec_transitions

__all__ = [
    "mrec_composition",
    "mrec_confidence",
    "mrec_matching",
    "mrec_novelty",
    "mrec_registration",
    "mrec_search",
    "mrec_transitions",
    "phemd",
]
