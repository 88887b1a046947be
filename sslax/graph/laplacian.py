"""Products with the Laplacian L = D - W, and the one linear solver behind the graph methods."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, ScalarLike

from sslax.graph.features import bucket
from sslax.graph.graph import ROW_WIDTH, Graph
from sslax.solvers.solution import Solution

TOLERANCE = 1e-6
MAX_ITERATIONS = 10_000


def take(array: Array, indices: Array) -> Array:
    """Gathers rows by indices that are known to be in range."""
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _slot_weights(graph: Graph) -> Float[Array, "width rows"]:
    owners, neighbors, edges = graph.rows
    return jnp.where(neighbors == owners[None], 0, take(jnp.asarray(graph.weights), edges))


def _sum_rows(graph: Graph, rows: Array) -> Array:
    return jax.ops.segment_sum(
        rows, graph.rows.owners, graph.num_nodes, indices_are_sorted=True, mode="promise_in_bounds"
    )


def degrees(graph: Graph) -> Float[Array, " nodes"]:
    """Returns the total weight of each node's edges."""
    return _sum_rows(graph, _slot_weights(graph).sum(0))


def laplacian(graph: Graph) -> Callable[[Array], Array]:
    """Returns the function f ↦ L f, for f of shape (nodes, columns).

    Example:
        >>> path = Graph.from_edges([[0, 1], [1, 2]], 3)
        >>> laplacian(path)(jnp.array([[0.0], [1.0], [4.0]])).ravel().tolist()
        [-1.0, -2.0, 3.0]
    """
    owners, neighbors, _ = graph.rows
    weights = _slot_weights(graph)

    def product(f: Float[Array, "nodes columns"]) -> Float[Array, "nodes columns"]:
        # Summing differences avoids the cancellation in D f - W f, which float32 cannot
        # afford. Unrolled, the sum fuses with its gathers; as a reduction it does not.
        own = take(jnp.asarray(f), owners)
        terms = [
            weights[slot, :, None] * (own - take(jnp.asarray(f), neighbors[slot]))
            for slot in range(ROW_WIDTH)
        ]
        return _sum_rows(graph, sum(terms[1:], terms[0]))

    return product


def energy(graph: Graph, f: Float[Array, "nodes ..."]) -> Float[Array, ""]:
    """Returns Σ w‖fᵢ - fⱼ‖² over the edges, which is tr(fᵀ L f) (Zhu et al. 2003, eq. 2).

    Example:
        >>> float(energy(Graph.from_edges([[0, 1], [1, 2]], 3), jnp.array([0.0, 1.0, 4.0])))
        10.0
    """
    f = jnp.asarray(f, graph.weights.dtype).reshape(graph.num_nodes, -1)
    return graph.weights @ jnp.square(f[graph.edges[:, 0]] - f[graph.edges[:, 1]]).sum(1)


def connected_components(graph: Graph) -> Int[Array, " nodes"]:
    """Names each node's component by its lowest node. Edges of weight 0 connect nothing."""
    ends = jnp.where(graph.weights[:, None] > 0, graph.edges, 0)

    def merge(state: tuple[Array, Array]) -> tuple[Array, Array]:
        roots = state[0]
        a, b = roots[ends[:, 0]], roots[ends[:, 1]]
        merged = roots.at[jnp.maximum(a, b)].min(jnp.minimum(a, b))
        # Jumping to the root's root closes a long path in logarithmically many rounds.
        merged = merged[merged]
        return merged, (merged != roots).any()

    start = jnp.arange(graph.num_nodes, dtype=jnp.int32), jnp.array(True)
    return lax.while_loop(lambda state: state[1], merge, start)[0]


def reachable(graph: Graph, seeds: Bool[Array, " nodes"]) -> Bool[Array, " nodes"]:
    """Marks the nodes that a path joins to a seed.

    Example:
        >>> reachable(Graph.from_edges([[0, 1]], 3), jnp.array([False, True, False])).tolist()
        [True, True, False]
    """
    components = connected_components(graph)
    return jnp.zeros(graph.num_nodes, bool).at[components].max(seeds)[components]


def solve_laplacian(
    graph: Graph,
    source: Float[Array, "nodes columns"],
    *,
    free: Bool[Array, " nodes"],
    leak: Float[Array, " nodes"] | float = 0.0,
    seeds: Bool[Array, " nodes"],
    tol: ScalarLike,
    max_iterations: ScalarLike,
) -> Solution[Array]:
    """Solves (L + diag(leak)) f = source at the free nodes, with f = 0 at the others.

    Gradients come from a second solve, not from unrolling the first.

    Args:
        seeds: In a component without a seed, the source must be zero, and so is f.
        tol: The residual to reach: the largest change that one Jacobi sweep would make, as a
            share of the largest entry of f or of the first such change.
    """
    columns = source.shape[1]
    # Rows as wide as a vector register halve the time of the gathers.
    width = bucket(columns, smallest=1) if columns <= 16 else columns
    product, leak = laplacian(graph), jnp.broadcast_to(leak, graph.num_nodes)
    diagonal = degrees(graph) + leak
    # The inner products must neither overflow nor vanish, whatever the weights' unit.
    unit = lax.stop_gradient(jnp.where(diagonal.max() > 0, diagonal.max(), 1))
    active = (free & (diagonal / unit > 1e-30))[:, None]
    inverse = lax.stop_gradient(jnp.where(active, unit / diagonal[:, None], 0))

    def matvec(f: Array) -> Array:
        return jnp.where(active, (product(f) + leak[:, None] * f) / unit, 0)

    def solve(_: Callable, b: Array) -> tuple[Array, tuple[Array, Array]]:
        return _conjugate_gradients(matvec, b, inverse, tol, max_iterations)

    def transpose_solve(_: Callable, b: Array) -> tuple[Array, tuple[Array, Array]]:
        # The system is singular where no seed reaches, and f does not move there.
        return solve(_, jnp.where(reachable(graph, seeds)[:, None], b, 0))

    b = jnp.pad(jnp.where(active, source / unit, 0), ((0, 0), (0, width - columns)))
    f, (iterations, residual) = lax.custom_linear_solve(
        matvec, b, solve, transpose_solve, symmetric=True, has_aux=True
    )
    # Traced weights cannot be refused, but bad ones must not pass for converged.
    residual = jnp.where(
        ((graph.weights >= 0) & (graph.weights < jnp.inf)).all(), residual, jnp.nan
    )
    return Solution(jnp.where(active, f[:, :columns], 0), residual <= tol, iterations, residual)


def _conjugate_gradients(
    matvec: Callable, b: Array, inverse: Array, tol: ScalarLike, max_iterations: ScalarLike
) -> tuple[Array, tuple[Array, Array]]:
    """Jacobi-preconditioned CG, restarted until the true residual agrees with the running one."""
    size = jnp.abs(inverse * b).max()
    size = jnp.where(size == 0, 1, size)
    b = b / size

    def relative(change: Array, x: Array) -> Array:
        return jnp.abs(change).max() / jnp.maximum(1, jnp.abs(x).max())

    def unfinished(state: tuple) -> Array:
        return (state[-1] > tol) & (state[-2] < max_iterations)

    def step(state: tuple) -> tuple:
        x, r, direction, rz, count, _ = state
        image = matvec(direction)
        curvature = _inner(direction, image)
        length = jnp.where(curvature > 0, rz / curvature, 0)
        r = r - length * image
        z = inverse * r
        new_rz = _inner(r, z)
        x, direction = x + length * direction, z + new_rz / rz * direction
        # Aiming below the tolerance leaves room for rounding, which spares most restarts.
        return x, r, direction, new_rz, count + 1, 2 * relative(z, x)

    def restart(state: tuple) -> tuple:
        x, r, count, error = state
        start = jnp.zeros_like(x), r, inverse * r, _inner(r, inverse * r), count, error
        correction, *_, count, _ = lax.while_loop(unfinished, step, start)
        x = x + correction
        r = b - matvec(x)
        return x, r, count, relative(inverse * r, x)

    start = jnp.zeros_like(b), b, jnp.int32(0), jnp.abs(inverse * b).max()
    x, _, count, residual = lax.while_loop(unfinished, restart, start)
    return x * size, (count, residual)


def _inner(a: Array, b: Array) -> Array:
    return jnp.vdot(a, b, precision="highest")
