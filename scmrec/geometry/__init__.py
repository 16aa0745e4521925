"""Cells with distances between them."""

from scmrec.geometry._base import Geometry
from scmrec.geometry._build import METRICS, build_geometry
from scmrec.geometry._coordinates import coordinates
from scmrec.geometry._diffusion import split_gamma
from scmrec.geometry._frame import fit_frame, inliers
from scmrec.geometry._geodesics import Geodesics
from scmrec.geometry._points import Points
from scmrec.geometry._rows import distinct_rows, unit_rows

__all__ = [
    "METRICS",
    "Geodesics",
    "Geometry",
    "Points",
    "build_geometry",
    "coordinates",
    "distinct_rows",
    "fit_frame",
    "inliers",
    "split_gamma",
    "unit_rows",
]
