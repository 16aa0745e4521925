"""A query of several samples: one model of the reference, and a correction and a coupling for each sample."""

from collections import Counter, defaultdict

import numpy as np
from scipy import sparse

from scmrec._inputs import Settings, Side
from scmrec._joint import JointEmbedding
from scmrec.models import batch
from scmrec.recursion import descend

# Hundreds of samples may each have a doubt of their own. Those that concern the most cells are told.
_MOST_DOUBTS = 5


def match_samples(
    query: Side, reference: Side, settings: Settings, rng: np.random.Generator
) -> tuple[sparse.csr_array, JointEmbedding]:
    """The coupling of all samples, and the one space that they are shown in."""
    model = batch.fit(reference, batch.common_frame((query, reference), rng), settings, rng)
    samples, couplings = query.batch_rows(), []
    notes: dict[str, list[tuple[float, int]]] = defaultdict(list)
    doubts: Counter[str] = Counter()
    corrected, agreement = np.empty_like(query.values), np.ones(len(query), np.float32)
    for rows, (side, lent) in zip(samples, batch.sample_sides(query, rng), strict=True):
        joint, own = batch.align(side, model, rng, lent), slice(len(rows))
        scale = query.weights[rows].sum() / side.weights[own].sum()
        couplings.append(descend(joint, side, reference, settings, rng)[own] * scale)
        assert joint.shown is not None
        corrected[rows] = joint.shown[0][own]
        if joint.agreement is not None:
            agreement[rows] = joint.agreement[own]
        for name, value in joint.notes.items():
            notes[name].append((float(value), len(rows)))
        doubts.update(dict.fromkeys(joint.doubts, len(rows)))
    means = {
        name: float(np.average(np.array(own)[:, 0], weights=np.array(own)[:, 1]))
        for name, own in notes.items()
    }
    told = tuple(
        f"In samples with {n:,} of the query's {len(query):,} cells: {doubt}"
        for doubt, n in doubts.most_common(_MOST_DOUBTS)
    )
    coupling = sparse.vstack(couplings, "csr")[np.argsort(np.concatenate(samples))]
    return coupling, JointEmbedding(corrected, model.pooled, agreement=agreement, notes=means, doubts=told)
