"""Tools: they read AnnData objects, and add their results to them."""

from scmrec.tl._align import mrec_align
from scmrec.tl._transfer import mrec_transfer

__all__ = ["mrec_align", "mrec_transfer"]
