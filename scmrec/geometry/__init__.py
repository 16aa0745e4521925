"""Cells with distances between them."""

from scmrec.geometry._base import Geometry
from scmrec.geometry._points import Points, squared_distances, squared_norms

__all__ = ["Geometry", "Points", "squared_distances", "squared_norms"]
