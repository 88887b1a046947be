"""Labelling by minimum cuts (Blum and Chawla 2001). These run on the host, in SciPy."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from scipy import sparse
from scipy.sparse import csgraph

from sslax.graph.graph import Graph
from sslax.graph.labels import checked_labels


def cut_weight(graph: Graph, parts: Any) -> float:
    """Returns the total weight of the edges whose ends lie in different parts."""
    ends = np.asarray(parts)[np.asarray(graph.edges)]
    return float(np.asarray(graph.weights, np.float64)[ends[:, 0] != ends[:, 1]].sum())


def min_cut(graph: Graph, labels: Any) -> Int[np.ndarray, " nodes"]:
    """Gives each node the class 0 or 1, cutting the least weight that separates the labels.

    Weights are rounded up to multiples of 2⁻²⁹ of the weight around the labeled nodes. Nodes
    that no label reaches get -1.

    Example:
        >>> path = Graph.from_edges([[0, 1], [1, 2], [2, 3]], 4, [2.0, 3.0, 1.0])
        >>> min_cut(path, [0, -1, -1, 1]).tolist()
        [0, 0, 0, 1]
    """
    return multiway_cut(graph, labels, 2)


def multiway_cut(graph: Graph, labels: Any, num_classes: int) -> Int[np.ndarray, " nodes"]:
    """Gives each node a class, cutting at most 2 - 2 / num_classes times the least weight.

    Each class takes the smallest set that a minimum cut isolates from the other classes. In
    each component, the class whose cut is heaviest takes the rest (Dahlhaus et al. 1994).
    Then each class in turn makes its best expansion (Boykov, Veksler and Zabih 2001), twice over.
    Nodes that no label reaches get -1.
    """
    labels = checked_labels(labels, graph.num_nodes, num_classes)
    matrix = graph.to_scipy()
    count, components = csgraph.connected_components(matrix, directed=False)
    edges, labeled = matrix.tocoo(), labels >= 0
    parts = labels.copy()
    heaviest, heir = np.full(count, -1.0), np.full(count, -1)
    classes = np.unique(labels[labeled])
    for label in classes:
        inside = _isolate(edges, labels == label, labeled & (labels != label))
        parts[inside] = label
        cut = np.bincount(components, inside * (matrix @ ~inside), count)
        wins = (np.bincount(components, inside, count) > 0) & (cut > heaviest)
        heaviest[wins], heir[wins] = cut[wins], label
    parts = np.where(parts >= 0, parts, heir[components])
    for label in np.tile(classes, 2 if len(classes) > 2 else 0):
        grown = np.where(_expand(edges, parts, label, labeled), label, parts)
        parts = min(parts, grown, key=lambda candidate: cut_weight(graph, candidate))
    return parts


def _expand(
    edges: sparse.coo_array, parts: np.ndarray, label: int, labeled: Bool[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """Returns the set that lightens the cut most by taking `label`."""
    inside = parts == label
    # An edge between two other classes stays cut unless both ends switch. That is half its
    # weight if the ends choose differently, plus half for each end that does not switch.
    disputed = (parts[edges.row] != parts[edges.col]) & ~inside[edges.row] & ~inside[edges.col]
    weights = np.where(disputed, edges.data / 2, edges.data)
    rows = np.concatenate([edges.row, np.full(disputed.sum(), inside.argmax())])
    columns = np.concatenate([edges.col, edges.col[disputed]])
    network = sparse.coo_array((np.r_[weights, weights[disputed]], (rows, columns)), edges.shape)
    return _isolate(network, inside, labeled & ~inside)


def _isolate(
    edges: sparse.coo_array, sources: Bool[np.ndarray, " nodes"], sinks: Bool[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """Returns the smallest set that holds the sources, no sink, and has the lightest boundary."""
    size = len(sources) + 2
    source, sink = size - 2, size - 1
    node = np.select([sources, sinks], [source, sink], np.arange(len(sources))).astype(np.int32)
    rows, columns = node[edges.row], node[edges.col]
    weights = np.where(rows == columns, 0, edges.data)
    capacity = sparse.csr_array((weights, (rows, columns)), (size, size))
    # SciPy's flows are int32. No minimum cut outweighs either terminal's edges, so that weight
    # sets the unit, and clipping at twice as much changes nothing.
    bound = min(capacity[[source]].sum(), capacity[[sink]].sum()) or 1.0
    capacity.data = np.ceil(np.minimum(capacity.data / bound * 2**29, 2**30 - 1))
    capacity = capacity.astype(np.int32)
    spare = capacity - csgraph.maximum_flow(capacity, source, sink).flow
    inside = np.zeros(size, bool)
    inside[csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)] = True
    return inside[node]
