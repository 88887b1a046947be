"""The harmonic function on a graph (Zhu, Ghahramani and Lafferty 2003), clamped hard or softly."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, ScalarLike

from sslax.graph.graph import Graph, namespace
from sslax.graph.labels import checked_labels, clamp, to_probabilities
from sslax.graph.laplacian import MAX_ITERATIONS, TOLERANCE, laplacian, solve_laplacian
from sslax.solvers.solution import Solution


def harmonic(
    graph: Graph,
    labels: Int[ArrayLike, " nodes"],
    num_classes: int,
    *,
    tol: ScalarLike = TOLERANCE,
    max_iterations: ScalarLike = MAX_ITERATIONS,
) -> Solution[Float[Array, "nodes classes"]]:
    """Finds the class probabilities that make each unlabeled node its neighbours' average.

    This is f_u = -L_uu⁻¹ L_ul Y. Labeled nodes keep their labels, and nodes that no label
    reaches are uniform. Differentiable with respect to the graph's weights.

    Args:
        labels: A class index for each node, or -1.
        tol: How far a node may be from its neighbours' average.

    Example:
        >>> path = Graph.from_edges([[0, 1], [1, 2], [2, 3], [3, 4]], 5)
        >>> solution = harmonic(path, jnp.array([0, -1, -1, -1, 1]), 2)
        >>> print(solution.converged, solution.value[:, 1].round(2))
        True [0.   0.25 0.5  0.75 1.  ]
    """
    labels = checked_labels(labels, graph.num_nodes, num_classes)
    return _harmonic(graph, labels, num_classes, tol, max_iterations)


def _centered_targets(graph: Graph, labels: Array, num_classes: int) -> Array:
    """Solving for the departure from uniform makes every iterate's rows sum to 1."""
    one_hot = jax.nn.one_hot(labels, num_classes, dtype=graph.weights.dtype)
    return jnp.where(labels[:, None] >= 0, one_hot - 1 / num_classes, 0)


@functools.partial(jax.jit, static_argnums=2)
def _harmonic(
    graph: Graph, labels: Array, num_classes: int, tol: ScalarLike, max_iterations: ScalarLike
) -> Solution[Array]:
    source = -laplacian(graph)(_centered_targets(graph, labels, num_classes))
    solution = solve_laplacian(
        graph, source, free=labels < 0, seeds=labels >= 0, tol=tol, max_iterations=max_iterations
    )
    probs = to_probabilities(solution.value + 1 / num_classes)
    return solution._replace(value=clamp(probs, labels))


def soft_cut(
    graph: Graph,
    labels: Int[ArrayLike, " nodes"],
    num_classes: int,
    mu: float | Float[Array, ""] = 1.0,
    *,
    tol: ScalarLike = TOLERANCE,
    max_iterations: ScalarLike = MAX_ITERATIONS,
) -> Solution[Float[Array, "nodes classes"]]:
    """Minimises energy(graph, f) + mu Σ ‖fᵢ - yᵢ‖² over the labeled nodes i.

    Neighbours can overrule a wrong label. As `mu` grows, this becomes `harmonic`.

    Example:
        >>> print(soft_cut(Graph.from_edges([[0, 1]], 2), jnp.array([0, 1]), 2, 2.0).value[0])
        [0.75 0.25]
    """
    if namespace(mu) is not jnp and not 0 < mu < float("inf"):
        raise ValueError(f"mu must be positive and finite; got {mu}. harmonic is its limit.")
    labels = checked_labels(labels, graph.num_nodes, num_classes)
    return _soft_cut(graph, labels, num_classes, mu, tol, max_iterations)


@functools.partial(jax.jit, static_argnums=2)
def _soft_cut(
    graph: Graph,
    labels: Array,
    num_classes: int,
    mu: ScalarLike,
    tol: ScalarLike,
    max_iterations: ScalarLike,
) -> Solution[Array]:
    solution = solve_laplacian(
        graph,
        _centered_targets(graph, labels, num_classes) * mu,
        free=jnp.ones(graph.num_nodes, bool),
        leak=jnp.where(labels >= 0, mu, 0.0),
        seeds=labels >= 0,
        tol=tol,
        max_iterations=max_iterations,
    )
    return solution._replace(value=to_probabilities(solution.value + 1 / num_classes))


def class_mass_normalization(
    probs: Float[ArrayLike, "nodes classes"],
    labels: Int[ArrayLike, " nodes"],
    *,
    where: Bool[ArrayLike, " nodes"] | None = None,
) -> Float[Array, "nodes classes"]:
    """Rescales each class so that its mass on the unlabeled nodes follows its share of labels.

    With few labels the harmonic function is nearly flat, and without this step one class
    takes most nodes. Column c is multiplied by (n_c + 1) / Σ_u f_uc, and rows are normalised.

    A few unlabeled nodes need not follow the labels' shares. So if they are fewer than the
    labels, or than ten a class, the sum is topped up with imaginary nodes that do.

    Args:
        where: The nodes to count and rescale, such as those from `reachable`. By default, all.

    Example:
        >>> probs = jnp.array([[1.0, 0.0], [0.0, 1.0], *[[0.9, 0.1], [0.6, 0.4]] * 10])
        >>> class_mass_normalization(probs, jnp.array([0, 1] + [-1] * 20)).argmax(1)[:4].tolist()
        [0, 1, 0, 1]
    """
    xp = namespace(probs, labels, where)
    f = xp.asarray(probs)
    y = xp.asarray(checked_labels(labels, *f.shape))
    counted = ((y < 0) if where is None else (y < 0) & xp.asarray(where))[:, None]
    counts = (y[:, None] == xp.arange(f.shape[1])[None]).sum(0).astype(f.dtype)
    missing = xp.maximum(counts.sum(), 10 * f.shape[1]) - counted.sum().astype(f.dtype)
    mass = (
        xp.where(counted, f, 0).sum(0) + xp.maximum(missing, 0) * (counts + 1) / (counts + 1).sum()
    )
    # A class that reaches nothing has only rounding error for mass; do not magnify that.
    mass = xp.maximum(mass, 1e-3 * mass.mean() + 1e-12)
    return xp.where(counted, to_probabilities(f * ((counts + 1) / mass)[None]), f)
