"""k-means clustering."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental.sparse import BCOO
from jaxtyping import Array, Bool, Float, Int

from sslax.solvers.features import Matrix, row_weights
from sslax.solvers.solution import Solution


class Clusters(NamedTuple):
    """A partition of the rows.

    Attributes:
        centers: Each cluster's mean.
        assignments: Each row's cluster.
        inertia: The sum of squared distances from rows to their centers.
    """

    centers: Float[Array, "clusters features"]
    assignments: Int[Array, " rows"]
    inertia: Float[Array, ""]


def kmeans(
    x: Matrix,
    centers: Float[Array, "clusters features"],
    *,
    mask: Bool[Array, " rows"] | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 300,
) -> Solution[Clusters]:
    """Runs Lloyd's algorithm. A cluster that empties keeps its center.

    Args:
        x: Dense or sparse rows. Centre dense rows that lie far from the origin.
        centers: Where the clusters start.
        mask: False for rows that are only padding.
        tolerance: The share of rows changing cluster, the residual, at which to stop.
        max_iterations: When to give up.

    Example:
        >>> x = jnp.array([[0.0], [2.0], [10.0], [12.0]])
        >>> kmeans(x, x[:2]).value.centers.tolist()
        [[1.0], [11.0]]
    """
    weights = row_weights(x, mask)

    def unfinished(state: Solution[Clusters]) -> Array:
        return ~state.converged & (state.iterations < max_iterations)

    def iterate(state: Solution[Clusters]) -> Solution[Clusters]:
        centers, previous, _ = state.value
        assignments = jnp.argmin(jnp.sum(centers**2, axis=1)[None] - 2 * (x @ centers.T), axis=1)
        members = jax.nn.one_hot(assignments, len(centers), dtype=x.dtype) * weights[:, None]
        sizes = members.sum(axis=0)[:, None]
        centers = jnp.where(sizes > 0, (members.T @ x) / jnp.maximum(sizes, 1), centers)
        clusters = Clusters(centers, assignments, total - jnp.sum(sizes * centers**2))
        moved = jnp.sum(weights, where=assignments != previous) / weights.sum()
        return Solution(clusters, moved <= tolerance, state.iterations + 1, moved)

    with jax.default_matmul_precision("highest"):
        squares = BCOO((x.data**2, x.indices), shape=x.shape) if isinstance(x, BCOO) else x**2
        total = jnp.sum(weights @ squares)
        start = Clusters(centers, jnp.full(x.shape[0], -1), total)
        state = Solution(start, jnp.array(False), jnp.array(0), jnp.ones((), x.dtype))
        return jax.lax.while_loop(unfinished, iterate, state)
