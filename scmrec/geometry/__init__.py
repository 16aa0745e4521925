"""Cells with distances between them."""

from scmrec.geometry._base import Geometry
from scmrec.geometry._build import METRICS, build_geometry
from scmrec.geometry._coordinates import coordinates
from scmrec.geometry._diffusion import split_gamma
from scmrec.geometry._geodesics import Geodesics
from scmrec.geometry._points import Points, squared_distances, squared_norms
from scmrec.geometry._rows import distinct_rows, unit_rows
from scmrec.geometry._whitening import Frame, fit_frame, inliers, scatter, whitening

__all__ = [
    "METRICS",
    "Frame",
    "Geodesics",
    "Geometry",
    "Points",
    "build_geometry",
    "coordinates",
    "distinct_rows",
    "fit_frame",
    "inliers",
    "scatter",
    "split_gamma",
    "squared_distances",
    "squared_norms",
    "unit_rows",
    "whitening",
]
