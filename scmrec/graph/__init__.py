"""One neighbour search, one kernel, one diffusion operator."""

from scmrec.graph._neighbors import neighbors

__all__ = ["neighbors"]
