"""Distances along a neighbour graph."""

import numpy as np
from scipy import sparse

from scmrec._blocks import kernel, row_blocks, sample_rows
from scmrec._types import Floats, Ints
from scmrec.geometry._rows import distinct_rows
from scmrec.graph import neighbor_matrix, neighbors

# The graph is built on at most this many cells. Other cells enter it at their nearest few nodes.
_NODES = 2048
_ENTRIES = 3
# With more than this share of the nodes as neighbours, paths cut across the shape.
_WIDEST = 0.2
# Sources whose paths are sought together, by vector instructions.
_SOURCES = 64


class Geodesics:
    """The geometry of shortest paths, by length or in `hops`, over each node's `n_neighbors` nearest.

    Paths are sought only from the nodes that are asked for, once each.
    """

    def __init__(self, values: Floats, n_neighbors: int, *, hops: bool, rng: np.random.Generator) -> None:
        sample = sample_rows(len(values), _NODES, rng)
        first, sets = distinct_rows(values[sample])
        self._values, self._nodes, self._hops = values, values[sample[first]], hops
        self._node_of = np.full(len(values), -1, np.int32)
        self._node_of[sample] = sets
        self._graph = _connected_graph(self._nodes, n_neighbors, hops, rng)
        self._paths: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self._values)

    def distances(self, sources: Ints, targets: Ints | slice) -> Floats:
        if isinstance(targets, slice):
            targets = np.arange(*targets.indices(len(self)))
        nodes, legs = self._entries(sources)
        to_nodes = np.minimum.reduce(self._from_nodes(nodes) + legs[..., None])
        distances = np.full((len(sources), len(targets)), np.inf, np.float32)
        for entry, leg in zip(*self._entries(targets), strict=True):
            np.minimum(distances, to_nodes[:, entry] + leg, out=distances)
        distances[sources[:, None] == targets] = 0
        return distances

    def _entries(self, cells: Ints) -> tuple[Ints, Floats]:
        """Where each cell enters the graph, and how far that is: `(entries, cells)`."""
        own = self._node_of[cells]
        outside = own < 0
        nodes = np.tile(own, (min(_ENTRIES, len(self._nodes)) if outside.any() else 1, 1))
        legs = np.zeros(nodes.shape, np.float32)
        if outside.any():
            # Among so few nodes the search is exact, and draws nothing.
            near, gaps = neighbors(
                self._nodes, _ENTRIES, queries=self._values[cells[outside]], rng=np.random.default_rng(0)
            )
            nodes[:, outside], legs[:, outside] = near.T, np.sign(gaps.T) if self._hops else gaps.T
        return nodes, legs

    def _from_nodes(self, nodes: Ints) -> Floats:
        wanted = nodes.ravel().tolist()
        if new := sorted({node for node in wanted if node not in self._paths}):
            for block in row_blocks(len(new), 1, _SOURCES):
                self._paths.update(zip(new[block], _shortest_paths(self._graph, new[block]), strict=True))
        rows = np.array([self._paths[node] for node in wanted], np.float32)
        return rows.reshape(*nodes.shape, len(self._nodes))


def _shortest_paths(graph: sparse.csr_array, sources: list[int]) -> Floats:
    """Sources by nodes. From many sources this is about ten times faster than SciPy's Dijkstra."""
    paths = np.full((graph.shape[0], _SOURCES), np.inf, np.float32)
    paths[sources, range(len(sources))] = 0
    _relax(
        graph.indptr.astype(np.int32), graph.indices.astype(np.int32), graph.data.astype(np.float32), paths
    )
    return np.ascontiguousarray(paths.T[: len(sources)])


@kernel
def _relax(indptr: Ints, indices: Ints, lengths: Floats, paths: Floats) -> None:
    """Bellman-Ford on a symmetric graph: visit each node again for as long as a neighbour's paths shorten."""
    due, best = np.ones(len(paths), np.bool_), np.empty(paths.shape[1], np.float32)
    while due.any():
        for node in np.flatnonzero(due):
            own, gains, due[node] = paths[node], 0, False
            for j in range(len(best)):
                best[j] = own[j]
            for edge in range(indptr[node], indptr[node + 1]):
                other, length = paths[indices[edge]], lengths[edge]
                for j in range(len(best)):
                    best[j] = min(best[j], other[j] + length)
            for j in range(len(best)):
                gains += int(best[j] < own[j])
                own[j] = best[j]
            for edge in range(indptr[node], indptr[node + 1] if gains else 0):
                due[indices[edge]] = True


def _connected_graph(nodes: Floats, k: int, hops: bool, rng: np.random.Generator) -> sparse.csr_array:
    """The symmetric neighbour graph, with the shortest gap between each two of its pieces bridged."""
    if len(nodes) == 1:
        return sparse.csr_array((1, 1))
    near, lengths = neighbors(nodes, min(k, max(2, int(_WIDEST * len(nodes)))), rng=rng)
    lengths = np.maximum(lengths.astype(np.float64), np.finfo(np.float32).tiny)
    graph = neighbor_matrix(near, np.ones_like(lengths) if hops else lengths, len(nodes))
    bridges = _bridges(nodes, graph, rng)
    if hops:
        bridges.data = np.ceil(bridges.data / np.median(lengths[:, -1]))
    graph = graph + bridges
    return graph.maximum(graph.T).tocsr()


def _bridges(nodes: Floats, graph: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    from scipy.sparse.csgraph import connected_components

    n_pieces, pieces = connected_components(graph, directed=False)
    bridges = sparse.dok_array(graph.shape)
    for piece in range(n_pieces - 1):
        inside, later = np.flatnonzero(pieces == piece), np.flatnonzero(pieces > piece)
        near, gaps = neighbors(nodes[inside], 1, queries=nodes[later], rng=rng)
        near, gaps = near[:, 0], gaps[:, 0]
        order = np.argsort(gaps, kind="stable")
        shortest = order[np.unique(pieces[later[order]], return_index=True)[1]]
        bridges[inside[near[shortest]], later[shortest]] = gaps[shortest]
    return bridges.tocsr()
