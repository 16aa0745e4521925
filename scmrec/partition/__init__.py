"""The first black box: cutting cells into parts."""

from scmrec.graph import kmeans
from scmrec.partition._builtin import Cover, hierarchical, voronoi
from scmrec.partition._parts import Partitioner, Parts, fit_parts, slices

#: What `partitioner=` takes by name.
PARTITIONERS: dict[str, Partitioner] = {
    "voronoi": voronoi,
    "kmeans": kmeans,
    "hierarchical": hierarchical,
    "cover": Cover(),
}

__all__ = [
    "PARTITIONERS",
    "Cover",
    "Partitioner",
    "Parts",
    "fit_parts",
    "hierarchical",
    "kmeans",
    "slices",
    "voronoi",
]
