"""Poisson learning (Calder, Cook, Thorpe and Slepčev 2020), for very few labels."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, ScalarLike

from sslax.graph.graph import Graph
from sslax.graph.labels import checked_labels, clamp, to_probabilities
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
    labels: Int[ArrayLike, " nodes"],
    num_classes: int,
    *,
    tol: ScalarLike = TOLERANCE,
    max_iterations: ScalarLike = MAX_ITERATIONS,
) -> Solution[Float[Array, "nodes classes"]]:
    """Treats labels as sources and sinks, and returns class probabilities.

    In each component, u solves L u = y - ȳ at the labeled nodes and L u = 0 elsewhere, with
    Σ dᵢ uᵢ = 0. The probabilities are a class prior plus a multiple of u. The prior is uniform,
    which gives the paper's rule argmax u, unless the label counts differ by more than chance;
    then it keeps a rare class from taking half the graph. Labeled nodes keep their labels, and
    nodes that no label reaches are uniform.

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
    components, degree, labeled = connected_components(graph), degrees(graph), labels >= 0

    def component_sum(values: Array) -> Array:
        return jax.ops.segment_sum(values, components, graph.num_nodes)[components]

    def component_mean(values: Array) -> Array:
        return component_sum(degree[:, None] * values) / _nonzero(component_sum(degree))[:, None]

    one_hot = jax.nn.one_hot(labels, num_classes, dtype=degree.dtype)
    # There is a solution only if the sources cancel within each component.
    counts = component_sum(one_hot)
    shares = counts / _nonzero(counts.sum(1, keepdims=True))
    solution = solve_laplacian(
        graph,
        jnp.where(labeled[:, None], one_hot - shares, 0),
        free=degree > 0,
        seeds=labeled,
        tol=tol,
        max_iterations=max_iterations,
    )
    u = solution.value - component_mean(solution.value)
    # On well-separated classes u = height · (one-hot - shares), which gives the height.
    impurity = (shares * (1 - shares)).sum(1, keepdims=True)
    peak = component_mean(u.max(1, keepdims=True))
    probs = to_probabilities(_prior(counts) + u * impurity / _nonzero(peak))
    return solution._replace(value=clamp(probs, labels))


def _prior(counts: Float[Array, "nodes classes"]) -> Float[Array, "nodes classes"]:
    """Class shares, shrunk toward equal by as much of their χ² as chance would explain."""
    total, present = _nonzero(counts.sum(1, keepdims=True)), jnp.sign(counts)
    classes = _nonzero(present.sum(1, keepdims=True))
    excess = counts / total - present / classes
    chi_square = total * classes * jnp.square(excess).sum(1, keepdims=True)
    return present / classes + excess * jnp.maximum(1 - (classes - 1) / _nonzero(chi_square), 0)


def _nonzero(x: Array) -> Array:
    return jnp.where(x > 0, x, 1)
