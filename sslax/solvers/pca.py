"""Principal component analysis."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO
from jaxtyping import Array, Bool, Float

from sslax.solvers.features import Matrix, column_means, row_weights
from sslax.solvers.solution import Solution


class PrincipalComponents(NamedTuple):
    """The directions of greatest variance, greatest first. Call it to project rows onto them."""

    mean: Float[Array, " features"]
    axes: Float[Array, "features components"]
    variances: Float[Array, " components"]

    def __call__(self, x: Matrix) -> Float[Array, "rows components"]:
        with jax.default_matmul_precision("highest"):
            return x @ self.axes - (self.mean @ self.axes)[None]


def pca(
    x: Matrix,
    num_components: int,
    *,
    mask: Bool[Array, " rows"] | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 200,
) -> Solution[PrincipalComponents]:
    """Finds principal components by subspace iteration, without densifying sparse rows.

    Args:
        x: Dense or sparse rows.
        num_components: How many components to find.
        mask: False for rows that are only padding.
        tolerance: The residual to reach: the largest ‖Cv - λv‖ over the largest variance.
        max_iterations: When to give up.

    Example:
        >>> x = jnp.array([[-3.0, -4.0], [0.0, 0.0], [3.0, 4.0]])
        >>> print(f"{pca(x, 1).value.variances[0]:.1f}")
        25.0
    """
    features = x.shape[1]
    if not 1 <= num_components <= features:
        raise ValueError(
            f"num_components is {num_components}; use 1 to {features}, the number of features."
        )
    weights = row_weights(x, mask)
    # Spare directions widen the gap in variance that sets the rate of convergence.
    width = min(features, 2 * num_components + 10)

    def times_covariance(basis: Array | None) -> Array:
        """None stands for the identity."""
        projected = x - shift[None] if basis is None else x @ basis - (shift @ basis)[None]
        projected = weights[:, None] * projected
        image = (projected.T @ x).T - jnp.outer(shift, projected.sum(axis=0))
        return image / jnp.maximum(weights.sum() - 1, 1)

    def unfinished(carry: tuple[Array, Solution[PrincipalComponents]]) -> Array:
        return ~carry[1].converged & (carry[1].iterations < max_iterations)

    def iterate(carry: tuple[Array, Solution[PrincipalComponents]]) -> tuple[Array, Solution]:
        basis = jnp.linalg.qr(carry[0]).Q
        image = times_covariance(basis) if covariance is None else covariance @ basis
        variances, rotation = jnp.linalg.eigh(basis.T @ image)
        variances = jax.nn.relu(variances[::-1][:num_components])
        rotation = rotation[:, ::-1][:, :num_components]
        axes = basis @ rotation
        errors = jnp.linalg.norm(image @ rotation - axes * variances[None], axis=0)
        residual = errors.max() / jnp.maximum(variances[0], jnp.finfo(x.dtype).tiny)
        value = PrincipalComponents(mean, axes, variances)
        return image, Solution(value, residual <= tolerance, carry[1].iterations + 1, residual)

    with jax.default_matmul_precision("highest"):
        shift = mean = column_means(x, weights)
        if not isinstance(x, BCOO):
            # Dense rows can be centred outright, which loses nothing to cancellation.
            x = x - mean[None]
            shift = column_means(x, weights)
        # With few features, the whole matrix costs less than the iterations' passes over the rows.
        narrow = not isinstance(x, BCOO) and features <= min(16 * width, x.shape[0])
        covariance = times_covariance(None) if narrow else None
        # Any start in general position gives the same answer, so the caller needs no key.
        start = jnp.asarray(np.random.default_rng(0).standard_normal((features, width)), x.dtype)
        value = PrincipalComponents(mean, start[:, :num_components], start[0, :num_components])
        state = Solution(value, jnp.array(False), jnp.array(0), jnp.ones((), x.dtype))
        return jax.lax.while_loop(unfinished, iterate, (start, state))[1]
