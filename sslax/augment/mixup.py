"""MixUp (Zhang et al. 2018), in the form that keeps each result nearer its first source."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, ScalarLike

from sslax.precision import floating, widen

Batch = Float[Array, "batch ..."]


def draw_weights(key: PRNGKeyArray, count: int, alpha: ScalarLike) -> Float[Array, " count"]:
    """Draws max(λ, 1 - λ) with λ ~ Beta(α, α). At α = 0 every weight is 1."""
    alpha = jnp.maximum(widen(alpha), 1e-20)
    # `jax.random.beta` has a rejection loop. This exact sampler has none: if t is Student's
    # with 2α degrees of freedom, then |2λ - 1| = |t| / √(2α + t²), and Bailey's (1994) polar
    # method gives t² / 2α = cos²θ · (1 - r) / r, with r = U^(1/α).
    radius, turn = jax.random.uniform(key, (2, count))
    log_r = jnp.log1p(-radius) / alpha
    spread = jnp.cos(jnp.pi / 2 * turn) ** 2 * -jnp.expm1(log_r)
    return (1 + jnp.sqrt(spread / (spread + jnp.exp(log_r)))) / 2


def mix(weights: Float[Array, " batch"], first: Batch, second: Batch) -> Batch:
    """Returns `weights * first + (1 - weights) * second`, with one weight per example."""
    chex.assert_equal_shape([first, second])
    chex.assert_shape(weights, first.shape[:1])
    weights = jnp.expand_dims(weights, range(1, first.ndim))
    return (weights * widen(first) + (1 - weights) * widen(second)).astype(floating(first))


def mixup(
    key: PRNGKeyArray, x1: Batch, y1: Batch, x2: Batch, y2: Batch, alpha: ScalarLike
) -> tuple[Batch, Batch]:
    """Mixes two batches, inputs and targets alike (Berthelot et al. 2019, eqs. 8 to 11).

    Args:
        key: Every example gets its own weight, max(λ, 1 - λ) with λ ~ Beta(α, α).
        x1: Inputs of any shape. Integers come back as float32.
        y1: Their targets: distributions over classes, or regression targets.
        x2: The partners' inputs.
        y2: The partners' targets.
        alpha: Larger values mix more, and 0 returns the first batch.

    Example:
        >>> x, y = jnp.ones((4, 3)), jnp.eye(4)
        >>> mixed, _ = mixup(jax.random.key(0), x, y, 0 * x, y[::-1], alpha=0.75)
        >>> bool((mixed >= 0.5).all())
        True
    """
    if jnp.ndim(y1) == 1 and not jnp.issubdtype(jnp.result_type(y1), jnp.floating):
        raise ValueError("mixup cannot average class indices: pass jax.nn.one_hot(y, classes).")
    weights = draw_weights(key, len(x1), alpha)
    return mix(weights, x1, x2), mix(weights, y1, y2)
