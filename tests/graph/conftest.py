import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

from sslax.graph.graph import Graph


@pytest.fixture(scope="session")
def problem():
    """A graph, its dense Laplacian and labels of three classes.

    Nodes 0-23 hold all classes and a hub, 24-29 two classes, 30-32 one, 33-35 none, and
    36 and 37 are isolated, the first with a label.
    """
    rng = np.random.default_rng(0)
    pairs = {(0, node) for node in range(1, 24)} | {(33, 35)}
    pairs |= {(i, i + 1) for i in range(35) if i not in (23, 29, 32)}
    pairs |= {(i, j) for i, j in np.sort(rng.integers(24, size=(30, 2))).tolist() if i != j}
    edges = np.array(sorted(pairs))
    weights = rng.uniform(0.1, 2, len(edges))
    matrix = sparse.coo_array((weights, tuple(edges.T)), (38, 38)).toarray()
    labels = np.full(38, -1)
    labels[[2, 9, 17, 24, 28, 30, 36]] = [0, 1, 2, 1, 2, 2, 1]
    return Graph.from_edges(edges, 38, weights), csgraph.laplacian(matrix + matrix.T), labels
