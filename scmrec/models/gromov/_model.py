"""Gromov-Wasserstein between the sides' clusters, and the joint embedding that its plan gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scmrec._blocks import parallel_map
from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec.models.gromov._consensus import consensus
from scmrec.models.gromov._embedding import embed_balanced, embed_semi_relaxed
from scmrec.models.gromov._functional_map import functional_map
from scmrec.models.gromov._masses import anchored_labels
from scmrec.models.gromov._procrustes import procrustes
from scmrec.models.gromov._trials import find_candidates, n_views
from scmrec.models.gromov._views import ClusteredSide, cluster_side

_PARTS = 96
# A stability under this is reported. Evened masses with no anchors rest on a guess at the groups.
_STABLE = 0.8
_STABLE_ON_A_GUESS = 0.9


def fit(sides: Sequence[Side], settings: Settings, rng: np.random.Generator) -> list[ClusteredSide]:
    """Each side's geometry in clusters. A side's result holds nothing of the others."""
    n_parts = settings.n_clusters or min(_PARTS, settings.limits.max_points or _PARTS)
    jobs = zip(sides, rng.spawn(len(sides)), strict=True)
    return list(parallel_map(lambda job: cluster_side(job[0], settings.partitioner, n_parts, job[1]), jobs))


def align(x: ClusteredSide, y: ClusteredSide, settings: Settings, rng: np.random.Generator) -> JointEmbedding:
    """Embed a query `x` and a reference `y` that share no coordinates."""
    candidates = find_candidates(x, y, settings, rng)
    centres = y.clusters.on(y.blend(np.ones(n_views(x, y)))).scaled().centres
    chosen = consensus(candidates, x.clusters.masses, centres)

    anchored = len(anchored_labels(x, y)) > 0
    if n_views(x, y) > 1 and x.positions != y.positions and not (anchored or chosen.guessed):
        chosen = replace(chosen, plan=functional_map(x, y, chosen.plan, settings, rng))
    plain = [each.plan for each in candidates if each.view == 0 and not each.evened]
    guided = anchored or x.shared is not None
    copy = procrustes(x, y, [chosen.plan] if guided else plain, rng, by_axes=not guided)
    if settings.balance == 1:
        other_optima = [] if guided or n_views(x, y) > 1 else plain
        joint = copy or embed_balanced(x, y, chosen, other_optima, settings, rng)
    else:
        joint = copy or embed_semi_relaxed(x, y, chosen, settings.balance_or(1.0))

    names = (side.view(0 if copy else chosen.winner.view).name for side in (x, y))
    notes = {
        "metric": " against ".join(dict.fromkeys(names)),
        "masses": "evened" if chosen.winner.evened and not copy else "as given",
        "refinement": "rigid" if copy else "lift",
    }
    least = _STABLE_ON_A_GUESS if chosen.guessed and not guided else _STABLE
    doubts = (_unstable(joint.stability, anchored),) if joint.stability < least else ()
    return replace(joint, geometries=(x.geometry, y.geometry), notes=notes, doubts=doubts)


def _unstable(stability: float, anchored: bool) -> str:
    return (
        f"The match is unstable (stability {stability:.2f}): other matches fit the two geometries nearly as "
        f"well, so whole cell types may be swapped. Label {'more' if anchored else 'a few'} query cells of "
        "each type and name that column with anchors=, or relate the two sides' features with links=."
    )
