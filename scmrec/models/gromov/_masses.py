"""What to do when masses mislead: evened masses, anchors, and shared coordinates."""

from dataclasses import replace

import numpy as np

from scmrec._linalg import squared_distances, squared_norms
from scmrec._types import Floats, Ints
from scmrec.graph import nearest, part_means
from scmrec.models._clusters import Clusters
from scmrec.models.gromov._lift import profiles
from scmrec.models.gromov._views import ClusteredSide

# A part lighter than this is a few stray cells, whose centre is too noisy to found a group.
_STRAY = 0.002
# Any two groups fit any two others, so evening starts at three.
_FEWEST_GROUPS = 3
_MOST_GROUPS = 20
# Numbers of groups that are tried. Anchors all but tell the number.
_CUTS = 4
_ANCHORED_CUTS = 2
# Groups must hold this share of the variance. Otherwise evening only blows up a blob's fringe.
_BETWEEN = 0.55


def evened(x: Clusters, y: Clusters, n_anchored: int) -> list[tuple[Clusters, Clusters]]:
    """Both clusters in as many groups, all of one mass, for the likeliest few numbers of groups.

    Those are the number of anchored labels, and where both sides' trees have their longest branches.
    """
    from scipy.cluster.hierarchy import linkage

    sizes = [int((clusters.masses > _STRAY).sum()) for clusters in (x, y)]
    most = min(_MOST_GROUPS, min(sizes) // 2)
    if most < 2:
        return []
    trees = [linkage(clusters.centres[clusters.masses > _STRAY], "average") for clusters in (x, y)]
    # Entry k - 2 is how long the tree has exactly k branches.
    lives = sum(-np.diff(np.log(tree[::-1, 2][:most] + 1e-6)) for tree in trees)
    counts = (np.argsort(-np.asarray(lives)[_FEWEST_GROUPS - 2 :]) + _FEWEST_GROUPS).tolist()
    if 2 <= n_anchored <= most:
        counts = list(dict.fromkeys([n_anchored, *counts]))[:_ANCHORED_CUTS]
    cuts = [(_groups(x, trees[0], k), _groups(y, trees[1], k)) for k in counts[:_CUTS]]
    return [(_even(x, g), _even(y, h)) for g, h in cuts if _are_real(x, g) and _are_real(y, h)]


def _groups(clusters: Clusters, tree: Floats, n_groups: int) -> Ints:
    from scipy.cluster.hierarchy import fcluster

    founders = nearest(clusters.centres, clusters.centres[clusters.masses > _STRAY])
    return np.asarray(fcluster(tree, n_groups, "maxclust")[founders] - 1)


def _are_real(clusters: Clusters, groups: Ints) -> bool:
    centres = clusters.centres - clusters.masses @ clusters.centres
    means = part_means(centres, groups, int(groups.max()) + 1, clusters.masses)[groups]
    return bool(
        clusters.masses @ squared_norms(means) > _BETWEEN * (clusters.masses @ squared_norms(centres))
    )


def _even(clusters: Clusters, groups: Ints) -> Clusters:
    masses = clusters.masses / np.bincount(groups, clusters.masses)[groups]
    return replace(clusters, masses=masses / masses.sum())


def anchored_labels(x: ClusteredSide, y: ClusteredSide) -> Ints:
    """The labels that both samples hold."""
    return np.intersect1d(x.sample.labels[x.sample.labels >= 0], y.sample.labels)


def anchor_cost(x: ClusteredSide, y: ClusteredSide, clusters: tuple[Clusters, Clusters]) -> Floats:
    """How far each pair of parts disagrees on its distances to the anchored labels."""
    labels = anchored_labels(x, y)
    found = []
    for side, own in zip((x, y), clusters, strict=True):
        centres = own.scaled().centres
        members = (side.sample.labels == labels[:, None]).astype(np.float32)
        found.append(
            profiles(centres, members @ centres[side.clusters.members] / members.sum(axis=1, keepdims=True))
        )
    return squared_distances(*found) / len(labels)


def shared_cost(x: ClusteredSide, y: ClusteredSide) -> Floats | None:
    """The squared distances between the parts in the shared coordinates, if there are any."""
    if x.shared is None or y.shared is None:
        return None
    return squared_distances(x.clusters.means(x.shared), y.clusters.means(y.shared))
