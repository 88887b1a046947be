import numpy as np
import pytest
from scipy import linalg, sparse

from sslax.graph.graph import Graph
from sslax.graph.spectral import spectral_embedding, spectral_partition, spectral_regression


def planted(rng, size, across):
    parts = np.arange(size) * 3 // size
    chance = np.where(parts[:, None] == parts, 40, across) / size
    return Graph.from_scipy(sparse.csr_array(rng.random((size, size)) < chance)), parts


@pytest.mark.parametrize("size", [90, 600], ids=["dense", "lanczos"])
@pytest.mark.parametrize("across", [0, 1], ids=["components", "connected"])
def test_embedding_matches_lapack_and_recovers_planted_parts(rng, size, across):
    graph, parts = planted(rng, size, across)
    weights = graph.to_scipy().toarray()
    degree = np.diag(weights.sum(1))
    values, vectors = spectral_embedding(graph, 6)
    np.testing.assert_allclose(values, linalg.eigvalsh(degree - weights, degree)[:6], atol=1e-7)
    np.testing.assert_allclose((degree - weights) @ vectors, degree @ vectors * values, atol=1e-6)
    np.testing.assert_allclose(vectors.T @ degree @ vectors, np.eye(6), atol=1e-7)
    np.testing.assert_array_equal(spectral_partition(graph, 3), parts)


def test_regression_needs_one_label_per_part(rng):
    graph, parts = planted(rng, 90, 1)
    labels = np.where(np.arange(90) % 30 == 0, parts, -1)
    np.testing.assert_array_equal(spectral_regression(graph, labels, 3, 4).argmax(1), parts)


def test_components_take_only_their_own_classes(problem):
    graph, _, labels = problem
    probs = spectral_regression(graph, labels, 3)
    np.testing.assert_allclose(probs[24:30, 0], 0)
    np.testing.assert_allclose(probs[30:33], [[0, 0, 1]] * 3)
    np.testing.assert_allclose(probs[33:36], 1 / 3)
