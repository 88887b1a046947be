"""Poisson learning (Calder, Cook, Thorpe and Slepčev 2020), for very few labels."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, ScalarLike

from sslax.graph.graph import Graph
from sslax.graph.labels import checked_labels, clamp
from sslax.graph.laplacian import (
    MAX_ITERATIONS,
    TOLERANCE,
    connected_components,
    degrees,
    solve_laplacian,
)
from sslax.solvers.solution import Solution


def poisson(
    graph: Graph,
    labels: Int[Array, " nodes"],
    num_classes: int,
    *,
    tol: ScalarLike = TOLERANCE,
    max_iterations: ScalarLike = MAX_ITERATIONS,
) -> Solution[Float[Array, "nodes classes"]]:
    """Treats labels as sources and sinks, and returns class probabilities.

    In each component, u solves L u = y - ȳ at the labeled nodes and L u = 0 elsewhere, with
    Σ dᵢ uᵢ = 0. The probabilities are a softmax of u over the classes labeled in the component,
    in units of the mean of max u. Labeled nodes keep their labels, and nodes that no label
    reaches are uniform.

    Example:
        >>> path = Graph.from_edges([[0, 1], [1, 2], [2, 3]], 4)
        >>> poisson(path, jnp.array([0, -1, -1, 1]), 2).value.argmax(1).tolist()
        [0, 0, 1, 1]
    """
    labels = checked_labels(labels, graph.num_nodes, num_classes)
    return _poisson(graph, labels, num_classes, tol, max_iterations)


@functools.partial(jax.jit, static_argnums=2)
def _poisson(
    graph: Graph, labels: Array, num_classes: int, tol: ScalarLike, max_iterations: ScalarLike
) -> Solution[Array]:
    components = connected_components(graph)

    def component_mean(values: Array, weights: Array) -> Array:
        weights = weights[:, None].astype(values.dtype)
        total = jax.ops.segment_sum(weights, components, graph.num_nodes)
        sums = jax.ops.segment_sum(weights * values, components, graph.num_nodes)
        return (sums / jnp.where(total > 0, total, 1))[components]

    labeled, degree = labels >= 0, degrees(graph)
    one_hot = jax.nn.one_hot(labels, num_classes, dtype=degree.dtype)
    # There is a solution only if the sources cancel within each component.
    shares = component_mean(one_hot, labeled)
    solution = solve_laplacian(
        graph,
        jnp.where(labeled[:, None], one_hot - shares, 0),
        free=degree > 0,
        seeds=labeled,
        tol=tol,
        max_iterations=max_iterations,
    )
    u = solution.value - component_mean(solution.value, degree)
    unit = component_mean(u.max(1, keepdims=True), degree)
    allowed = (shares > 0) | (shares.sum(1, keepdims=True) == 0)
    probs = jax.nn.softmax(u / jnp.where(unit > 0, unit, 1), where=allowed)
    return solution._replace(value=clamp(probs, labels))
