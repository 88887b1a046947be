import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph

from sslax.graph.graph import Graph
from sslax.graph.laplacian import connected_components, degrees, energy, laplacian

edge_lists = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=60)


@jax.jit
def describe(graph):
    return laplacian(graph)(jax.numpy.eye(graph.num_nodes, 12))[:12], connected_components(graph)


@given(edge_lists)
def test_any_edge_list_gives_scipys_laplacian_and_components(edges):
    adjacency = np.zeros((12, 12))
    for i, j in edges:
        adjacency[i, j] = adjacency[j, i] = i != j
    graph = Graph.from_edges(edges, 12)
    matrix, components = jax.device_get(describe(graph.padded()))
    np.testing.assert_allclose(graph.to_scipy().toarray(), adjacency, atol=1e-6)
    np.testing.assert_allclose(matrix, csgraph.laplacian(adjacency), atol=1e-5)
    expected = csgraph.connected_components(adjacency)[1]
    np.testing.assert_array_equal(np.unique(components[:12], return_inverse=True)[1], expected)


def test_traced_edges_give_the_same_graph(rng):
    edges, weights = rng.integers(12, size=(60, 2)), rng.random(60)
    traced = jax.jit(lambda e, w: describe(Graph.from_edges(e, 12, w))[0])(edges, weights)
    expected = csgraph.laplacian(Graph.from_edges(edges, 12, weights).to_scipy().toarray())
    np.testing.assert_allclose(traced, expected, atol=1e-5)


def test_a_matrix_is_symmetrised_and_loses_its_diagonal():
    graph = Graph.from_scipy(sparse.csr_matrix([[5, 1], [3, 0]]))
    assert graph.to_scipy().toarray().tolist() == [[0, 2], [2, 0]]


def test_energy_and_degrees(problem, rng):
    graph, matrix, _ = problem
    f = rng.normal(size=(38, 3))
    np.testing.assert_allclose(jax.jit(energy)(graph, f), np.trace(f.T @ matrix @ f), rtol=1e-5)
    np.testing.assert_allclose(jax.jit(degrees)(graph), np.diag(matrix), rtol=1e-5)


def test_a_hub_takes_memory_in_proportion_to_its_edges():
    leaves = np.arange(1, 50_000)
    star = Graph.from_edges(np.stack([0 * leaves, leaves], 1), 50_000)
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(star)) < 100 * len(leaves)


@pytest.mark.parametrize(
    ("edges", "weights", "message"),
    [
        ([[0, 1]], [-1.0], "negative"),
        ([[0, 1]], [np.nan], "NaN"),
        ([[0, 1]], [1e-60], "limits of float32"),
        ([[0, 1]], [1.0, 2.0], "1 edges need 1 weights"),
        ([[0, 3]], None, "nodes from 0 to 3"),
        ([[0, 1, 2], [1, 2, 0]], None, "Transpose"),
    ],
)
def test_bad_edges_name_their_cause(edges, weights, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_edges(edges, 3, weights)
