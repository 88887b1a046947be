"""Learns the Gaussian weights' σ by entropy minimisation (Zhu et al. 2003, section 6)."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, ScalarLike

from sslax.graph.build import default_sigma, neighbor_graph
from sslax.graph.features import pad_rows
from sslax.graph.graph import Graph
from sslax.graph.labels import checked_labels, to_probabilities
from sslax.graph.laplacian import MAX_ITERATIONS, TOLERANCE, degrees, laplacian, solve_laplacian
from sslax.graph.scan import Neighbors


@functools.partial(jax.jit, static_argnames="num_classes")
def label_entropy(
    graph: Graph, labels: Int[ArrayLike, " nodes"], num_classes: int, smoothing: ScalarLike = 0.01
) -> Float[Array, ""]:
    """Returns the mean entropy of the smoothed harmonic function on the unlabeled nodes.

    Differentiable with respect to the weights, so it can train any parameters behind them.
    Isolated nodes are left out.

    Args:
        smoothing: The chance that a step of the walk jumps to a random node. Without it, the
            entropy is least as σ goes to 0.
    """
    y, degree = checked_labels(labels, graph.num_nodes, num_classes), degrees(graph)
    one_hot = jax.nn.one_hot(y, num_classes, dtype=degree.dtype)
    free = (y < 0) & (degree > 0)
    # Where a walk ends if it meets a label before its first jump.
    before_jump = one_hot + (
        solve_laplacian(
            graph,
            -laplacian(graph)(one_hot),
            free=free,
            leak=degree * smoothing / (1 - smoothing),
            seeds=y >= 0,
            tol=TOLERANCE,
            max_iterations=MAX_ITERATIONS,
        ).value
    )
    # A jump forgets its origin, so all walks that jump end alike.
    after_jump = to_probabilities(before_jump.sum(0, keepdims=True))
    probs = before_jump + (1 - before_jump.sum(1, keepdims=True)) * after_jump
    entropy = -(probs * jnp.log(jnp.maximum(probs, 1e-12))).sum(1)
    return jnp.where(free, entropy, 0).sum() / jnp.maximum(free.sum(), 1).astype(entropy.dtype)


def learn_sigma(
    neighbors: Neighbors,
    labels: Int[ArrayLike, " nodes"],
    num_classes: int,
    smoothing: float = 0.01,
) -> float:
    """Returns the σ with the least `label_entropy`, from an eighth to four times the default.

    The entropy can have several minima, so this tries steps of √2 and does not descend.

    Args:
        neighbors: From `nearest_neighbors`.
    """
    checked = checked_labels(labels, len(neighbors.indices), num_classes)
    if not 0 < smoothing < 1:
        raise ValueError(f"smoothing must lie strictly between 0 and 1; got {smoothing}.")

    def entropy(sigma: float) -> float:
        graph = neighbor_graph(neighbors, "gaussian", sigma).padded()
        padded = pad_rows(checked, graph.num_nodes, -1)
        return float(label_entropy(graph, padded, num_classes, smoothing))

    return float(min(default_sigma(neighbors.distances) * np.geomspace(4, 1 / 8, 11), key=entropy))
