"""What to do when masses mislead: evened masses, and anchors."""

import numpy as np

from scmrec._types import Floats, Ints
from scmrec.geometry import squared_distances
from scmrec.recursion._gromov_views import Outline
from scmrec.recursion._lift import profiles
from scmrec.recursion._search import Cloud, distances

# Parts within about this share of the mean distance are one group.
_GROUP_WIDTH = 0.55
# A group lighter than this is raised only in proportion, so that stray cells stay light.
_LIGHTEST_GROUP = 0.002
_ROUNDS = 3


def evened(cloud: Cloud) -> Cloud:
    """The cloud with the same mass on each well-separated group, whatever its number of cells."""
    between, masses = distances(cloud.scaled().centres), cloud.masses
    for _ in range(_ROUNDS):
        width = _GROUP_WIDTH * float(masses @ between @ masses) or 1.0
        near = np.exp(-np.minimum((between / width) ** 4, 30))
        masses = cloud.masses / np.maximum(near @ cloud.masses, _LIGHTEST_GROUP)
        masses /= masses.sum()
    return Cloud(cloud.centres, masses)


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
