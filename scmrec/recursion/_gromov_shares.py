"""What to do when masses mislead: evened masses, and anchors."""

import numpy as np

from scmrec._types import Floats, Ints
from scmrec.geometry import squared_distances
from scmrec.partition import nearest
from scmrec.recursion._gromov_views import Outline
from scmrec.recursion._lift import profiles
from scmrec.recursion._search import Cloud

# A part lighter than this is a few stray cells, whose centre is too noisy to found a group.
_STRAY = 0.002
# Any two groups fit any two others, so evening starts at three.
_FEWEST_GROUPS = 3
_MOST_GROUPS = 20
_CUTS = 2


def evened(x: Cloud, y: Cloud, n_anchored: int) -> list[tuple[Cloud, Cloud]]:
    """Both clouds in as many groups, all of one mass, for the likeliest few numbers of groups.

    Those are the number of anchored labels, and where both sides' trees have their longest branches.
    """
    from scipy.cluster.hierarchy import linkage

    sizes = [int((cloud.masses > _STRAY).sum()) for cloud in (x, y)]
    most = min(_MOST_GROUPS, min(sizes) // 2)
    if most < 2:
        return []
    trees = [linkage(cloud.centres[cloud.masses > _STRAY], "average") for cloud in (x, y)]
    # Entry k - 2 is how long the tree has exactly k branches.
    lives = sum(-np.diff(np.log(tree[::-1, 2][:most] + 1e-6)) for tree in trees)
    counts = (np.argsort(-np.asarray(lives)[_FEWEST_GROUPS - 2 :]) + _FEWEST_GROUPS).tolist()
    counts = [n_anchored, *counts] if 2 <= n_anchored <= most else counts
    return [(_even(x, trees[0], k), _even(y, trees[1], k)) for k in list(dict.fromkeys(counts))[:_CUTS]]


def _even(cloud: Cloud, tree: Floats, n_groups: int) -> Cloud:
    from scipy.cluster.hierarchy import fcluster

    founders = nearest(cloud.centres, cloud.centres[cloud.masses > _STRAY])
    groups = fcluster(tree, n_groups, "maxclust")[founders]
    masses = cloud.masses / np.bincount(groups, cloud.masses)[groups]
    return Cloud(cloud.centres, masses / masses.sum())


def anchored_labels(x: Outline, y: Outline) -> Ints:
    """The labels that both samples hold."""
    return np.intersect1d(x.sample.labels[x.sample.labels >= 0], y.sample.labels)


def anchor_cost(x: Outline, y: Outline, clouds: tuple[Cloud, Cloud]) -> Floats:
    """How far each pair of parts disagrees on its distances to the anchored labels."""
    labels = anchored_labels(x, y)
    found = []
    for side, cloud in zip((x, y), clouds, strict=True):
        centres = cloud.scaled().centres
        members = (side.sample.labels == labels[:, None]).astype(np.float32)
        found.append(profiles(centres, members @ centres[side.parts] / members.sum(axis=1, keepdims=True)))
    return squared_distances(*found) / len(labels)
