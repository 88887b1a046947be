import numpy as np

from sslax.graph.graph import Graph
from sslax.graph.poisson import poisson


def test_matches_a_direct_solve_in_each_component(problem):
    graph, matrix, labels = problem
    solution = poisson(graph, labels, 3)
    probs = np.asarray(solution.value)
    assert solution.converged
    for nodes in (slice(24), slice(24, 30)):
        known, block = labels[nodes] >= 0, matrix[nodes, nodes]
        one_hot = np.eye(3)[labels[nodes]]
        shares = one_hot[known].mean(0)
        u = np.linalg.pinv(block) @ (known[:, None] * (one_hot - shares))
        u -= np.average(u, 0, np.diag(block))
        height = np.average(u.max(1), 0, np.diag(block)) / (1 - shares @ shares)
        expected = np.maximum(shares + u / height, 0)[~known]
        expected /= expected.sum(1, keepdims=True)
        np.testing.assert_allclose(probs[nodes][~known], expected, atol=1e-4)
    np.testing.assert_array_equal(probs[labels >= 0], np.eye(3)[labels[labels >= 0]])
    np.testing.assert_allclose(probs[30:33], [[0, 0, 1]] * 3)
    np.testing.assert_allclose(probs[[33, 34, 35, 37]], 1 / 3)


def test_a_rare_class_does_not_take_half_the_graph():
    nodes = np.arange(200)
    labels = np.where(nodes % 10 == 5, nodes >= 180, -1)
    probs = poisson(Graph.from_edges(np.c_[nodes[:-1], nodes[1:]], 200), labels, 2).value
    assert 10 < np.asarray(probs).argmax(1).sum() < 50
