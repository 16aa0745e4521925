"""Hard queries and references, cut from a real pair. Each case is `(name, query rows, reference rows)`."""

import numpy as np

# A type needs this many query cells to be a case of its own.
LEAST_CELLS = 10


def shared_types(truth, known):
    return [name for name in np.intersect1d(truth, known) if np.sum(truth == name) >= LEAST_CELLS]


def one_type(truth, known, rng):
    for name in shared_types(truth, known):
        yield name, truth == name, slice(None)


def thirty_cells(truth, known, rng):
    yield "", rng.choice(len(truth), 30, replace=False), slice(None)


def skewed(truth, known, rng):
    """A random half of the types keeps a tenth of its query cells."""
    types = rng.permutation(np.intersect1d(truth, known))
    yield "", ~np.isin(truth, types[: len(types) // 2]) | (rng.random(len(truth)) < 0.1), slice(None)


def missing_from_query(truth, known, rng):
    for name in shared_types(truth, known):
        yield name, truth != name, slice(None)


def missing_from_reference(truth, known, rng):
    for name in shared_types(truth, known):
        yield name, slice(None), known != name


def thinned(truth, known, rng):
    """One type keeps 0.3% of the reference's cells, and at least five."""
    for name in shared_types(truth, known):
        kept = np.ones(len(known), bool)
        kept[rng.permutation(np.flatnonzero(known == name))[max(5, round(0.003 * len(known))) :]] = False
        yield name, slice(None), kept


HARD = {
    "one type alone": one_type,
    "30 cells": thirty_cells,
    "skewed tenfold": skewed,
    "a type missing from the query": missing_from_query,
    "a type missing from the reference": missing_from_reference,
}
