"""Label spreading (Zhou, Bousquet, Lal, Weston and Schölkopf 2004)."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, ScalarLike

from sslax.graph.graph import Graph, namespace
from sslax.graph.labels import checked_labels, to_probabilities
from sslax.graph.laplacian import MAX_ITERATIONS, TOLERANCE, degrees, laplacian, solve_laplacian
from sslax.solvers.solution import Solution


def label_spreading(
    graph: Graph,
    labels: Int[ArrayLike, " nodes"],
    num_classes: int,
    alpha: float | Float[Array, ""] = 0.9,
    *,
    tol: ScalarLike = TOLERANCE,
    max_iterations: ScalarLike = MAX_ITERATIONS,
) -> Solution[Float[Array, "nodes classes"]]:
    """Solves (I - α D^(-½) W D^(-½)) F = Y, and normalises the rows of F.

    F decays exponentially away from the labels, soon below any tolerance and then below
    float32. So each round keeps the nodes where F is large, and solves again for the rest in
    a smaller unit. Nodes that no label reaches are uniform. Not differentiable in reverse mode.

    Args:
        alpha: Between 0 and 1: how much a node listens to its neighbours, not its own label.

    Example:
        >>> path = Graph.from_edges([[0, 1], [1, 2], [2, 3]], 4)
        >>> label_spreading(path, jnp.array([0, -1, -1, 1]), 2, 0.5).value.argmax(1).tolist()
        [0, 0, 1, 1]
    """
    if namespace(alpha) is not jnp and not 0 < alpha < 1:
        raise ValueError(f"alpha must lie strictly between 0 and 1; got {alpha}.")
    labels = checked_labels(labels, graph.num_nodes, num_classes)
    return _label_spreading(graph, labels, num_classes, alpha, tol, max_iterations)


@functools.partial(jax.jit, static_argnums=2)
def _label_spreading(
    graph: Graph,
    labels: Array,
    num_classes: int,
    alpha: ScalarLike,
    tol: ScalarLike,
    max_iterations: ScalarLike,
) -> Solution[Array]:
    # For g = D^(-½) F, whose rows are proportional to F's, the system is
    # (L + D (1 - α) / α) g ∝ D^½ Y.
    degree, product = degrees(graph), laplacian(graph)
    one_hot = jax.nn.one_hot(labels, num_classes, dtype=degree.dtype)

    def unfinished(state: tuple[Solution, Array, Array]) -> Array:
        solution, _, source = state
        return solution.converged & ~(source <= 0).all()

    def settle(state: tuple[Solution, Array, Array]) -> tuple[Solution, Array, Array]:
        so_far, free, source = state
        g, converged, iterations, residual = solve_laplacian(
            graph,
            source,
            free=free,
            leak=degree * (1 - alpha) / alpha,
            seeds=labels >= 0,
            tol=tol,
            max_iterations=max_iterations - so_far.iterations,
        )
        mass = g.sum(1)
        settled = free & (mass >= 1e-3 * mass.max())
        inflow = -product(jnp.where(settled[:, None], jnp.maximum(g, 0), 0))
        solution = Solution(
            jnp.where(free[:, None], g, so_far.value),
            converged,
            so_far.iterations + iterations,
            jnp.maximum(so_far.residual, residual),
        )
        free &= ~settled
        return solution, free, jnp.where(free[:, None], (source + inflow) / mass.max(), 0)

    empty = Solution(one_hot, jnp.array(True), jnp.int32(0), jnp.zeros((), degree.dtype))
    start = empty, degree > 0, jnp.sqrt(degree)[:, None] * one_hot
    solution, *_ = jax.lax.while_loop(unfinished, settle, start)
    return solution._replace(value=to_probabilities(solution.value))
