import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sslax.graph.graph import Graph
from sslax.graph.harmonic import class_mass_normalization, harmonic, soft_cut

REACHED = (np.arange(38) < 33) | (np.arange(38) == 36)


def direct(matrix, labels):
    known = labels >= 0
    free = REACHED & ~known
    f = np.where(known[:, None], np.eye(3)[labels], 1 / 3)
    f[free] = np.linalg.solve(matrix[free][:, free], -matrix[free][:, known] @ f[known])
    return f


def test_matches_a_direct_solve(problem, transform):
    graph, matrix, labels = problem
    solution = transform(lambda graph, labels: harmonic(graph, labels, 3))(graph, labels)
    assert solution.converged
    np.testing.assert_allclose(solution.value, direct(matrix, labels), atol=1e-5)


def test_maps_over_label_sets_under_strict_promotion(problem):
    graph, matrix, labels = problem
    other = labels.copy()
    other[5:15] = 2
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        solution = jax.vmap(lambda y: harmonic(graph, y, 3))(np.stack([labels, other]))
    expected = [direct(matrix, labels), direct(matrix, other)]
    np.testing.assert_allclose(solution.value, expected, atol=1e-5)


def test_gradient_matches_finite_differences_despite_unreachable_nodes(problem, rng):
    graph, _, labels = problem
    probe, weights = rng.normal(size=(38, 3)), np.asarray(graph.weights, float)
    edges = np.asarray(graph.edges)
    incidence = np.eye(38)[edges[:, 0]] - np.eye(38)[edges[:, 1]]

    def reference(w):
        return np.vdot(probe, direct(incidence.T @ (w[:, None] * incidence), labels))

    def loss(w):
        return jnp.vdot(probe, harmonic(Graph.from_edges(edges, 38, w), labels, 3).value)

    steps = 1e-6 * np.eye(len(weights))
    expected = [(reference(weights + step) - reference(weights - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(jax.jit(jax.grad(loss))(weights), expected, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_unit_of_the_weights_is_immaterial(problem, unit):
    graph, matrix, labels = problem
    solution = harmonic(graph.with_weights(np.asarray(graph.weights) * unit), labels, 3)
    np.testing.assert_allclose(solution.value, direct(matrix, labels), atol=1e-5)


def test_reports_a_failure_to_converge(problem):
    graph, _, labels = problem
    solution = harmonic(graph, labels, 3, max_iterations=2)
    assert (bool(solution.converged), int(solution.iterations)) == (False, 2)
    assert solution.residual > 1e-3


def test_a_long_path_is_a_straight_line():
    nodes = np.arange(2000)
    labels = np.r_[0, np.full(1998, -1), 1]
    solution = harmonic(Graph.from_edges(np.c_[nodes[:-1], nodes[1:]], 2000), labels, 2)
    assert solution.converged
    np.testing.assert_allclose(np.asarray(solution.value)[:, 1], nodes / 1999, atol=1e-4)


@pytest.mark.parametrize("mu", [1e-3, 0.7, 1e6])
def test_soft_cut_matches_a_direct_solve(problem, mu):
    graph, matrix, labels = problem
    pull = np.diag(mu * (labels >= 0))
    expected = np.full((38, 3), 1 / 3)
    system = (matrix + pull)[REACHED][:, REACHED]
    expected[REACHED] = np.linalg.solve(system, (pull @ np.eye(3)[labels])[REACHED])
    solution = soft_cut(graph, labels, 3, mu)
    assert solution.converged
    np.testing.assert_allclose(solution.value, expected, atol=1e-4)


def test_class_mass_normalization_by_hand(transform):
    probs = np.array([[1, 0], [1, 0], [0, 1], [0.9, 0.1], [0.6, 0.4], [0.5, 0.5]])
    result = transform(lambda p, y, w: class_mass_normalization(p, y, where=w))(
        probs, np.array([0, 0, 1, -1, -1, -1]), np.arange(6) < 5
    )
    # Eighteen imaginary nodes, in shares of 3 to 2, join the masses 1.5 and 0.5.
    odds = np.array([9, 1.5]) * (3 / 12.3) / (2 / 7.7)
    np.testing.assert_allclose(result[:, 0], [1, 1, 0, *(odds / (1 + odds)), 0.5], atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([-1] * 38, "No node has a label"), ([3] * 38, "3 classes allow"), ([0], "each of the 38")],
)
def test_bad_labels_name_their_cause(problem, labels, message):
    with pytest.raises(ValueError, match=message):
        harmonic(problem[0], labels, 3)


@pytest.mark.parametrize("bad", [np.nan, -1.0])
def test_bad_traced_weights_do_not_converge(problem, bad):
    graph, _, labels = problem
    weights = np.array(graph.weights)
    weights[-1] = bad
    assert not harmonic(dataclasses.replace(graph, weights=weights), labels, 3).converged
