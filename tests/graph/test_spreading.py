import numpy as np
import pytest

from sslax.graph.graph import Graph
from sslax.graph.spreading import label_spreading


def direct(graph, labels, num_classes, alpha):
    weights = graph.to_scipy().toarray()
    root = np.sqrt(np.maximum(weights.sum(1), 1e-300))
    system = np.eye(len(labels)) - alpha * weights / root / root[:, None]
    f = np.linalg.solve(system, np.eye(num_classes)[labels] * (labels >= 0)[:, None])
    f[f.sum(1) == 0] = 1
    return f / f.sum(1, keepdims=True)


@pytest.mark.parametrize("alpha", [0.2, 0.99])
def test_matches_a_direct_solve(problem, alpha):
    graph, _, labels = problem
    solution = label_spreading(graph, labels, 3, alpha)
    assert solution.converged
    np.testing.assert_allclose(solution.value, direct(graph, labels, 3, alpha), atol=1e-3)


def test_reaches_nodes_where_the_solution_underflows_float32():
    nodes = np.arange(201)
    graph, labels = Graph.from_edges(np.c_[nodes[:-1], nodes[1:]], 201), np.r_[0, [-1] * 199, 1]
    solution = label_spreading(graph, labels, 2, 0.2)
    np.testing.assert_allclose(solution.value, direct(graph, labels, 2, 0.2), atol=1e-2)
