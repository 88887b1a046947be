import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_moons

from sslax.graph.build import default_sigma, neighbor_graph
from sslax.graph.entropy import label_entropy, learn_sigma
from sslax.graph.neighbors import nearest_neighbors

X, Y = make_moons(200, noise=0.12, random_state=0)
LABELS = np.where(np.arange(200) < 10, Y, -1)


def direct(graph):
    weights, free = graph.to_scipy().toarray(), LABELS < 0
    walk = (0.99 * weights / weights.sum(1, keepdims=True) + 0.01 / 200)[free]
    f = np.linalg.solve(np.eye(190) - walk[:, free], walk[:, ~free] @ np.eye(2)[Y[~free]])
    return stats.entropy(f, axis=1).mean()


def test_entropy_matches_the_dense_smoothed_walk():
    graph = neighbor_graph(nearest_neighbors(X, 10))
    assert float(label_entropy(graph, LABELS, 2)) == pytest.approx(direct(graph), abs=1e-4)


def test_the_learned_sigma_has_the_least_entropy_and_does_not_collapse():
    neighbors = nearest_neighbors(X, 10)
    sigmas = default_sigma(neighbors.distances) * np.geomspace(4, 1 / 8, 11)
    best = np.argmin([direct(neighbor_graph(neighbors, "gaussian", sigma)) for sigma in sigmas])
    assert learn_sigma(neighbors, LABELS, 2) == pytest.approx(sigmas[best])
    assert best < 10
