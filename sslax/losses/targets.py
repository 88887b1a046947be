"""Training targets made from a model's own predictions."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from sslax.precision import floating, widen


def sharpen(
    probs: Float[Array, "*batch classes"], temperature: ScalarLike
) -> Float[Array, "*batch classes"]:
    """Lowers a distribution's entropy (Berthelot et al. 2019, eq. 7).

    Args:
        probs: Distributions along the last axis. Zeros stay zero.
        temperature: 1 changes nothing; toward 0 the result becomes one-hot.

    Example:
        >>> print(f"{sharpen(jnp.array([0.75, 0.25]), 0.5)[0]:.2f}")
        0.90
    """
    wide = widen(probs)
    peak = jax.lax.stop_gradient(wide.max(-1, keepdims=True))
    possible = wide > jnp.finfo(wide.dtype).tiny
    # In log space, because probs ** (1 / temperature) underflows at low temperatures.
    logs = jnp.log(jnp.where(possible, wide, peak))
    logs -= jax.lax.stop_gradient(logs.max(-1, keepdims=True))
    scaled = logs / jnp.maximum(temperature, 1e-12)
    return jax.nn.softmax(jnp.where(possible, scaled, -jnp.inf)).astype(floating(probs))


def guess_labels(
    logits: Float[Array, "views *batch classes"], temperature: ScalarLike = 0.5
) -> Float[Array, "*batch classes"]:
    """Averages predictions over augmented views and sharpens them (Berthelot et al. 2019, eq. 6).

    No gradient flows through the result, which is at least float32.

    Example:
        >>> views = jnp.log(jnp.array([[[0.9, 0.1]], [[0.6, 0.4]]]))
        >>> print(f"{guess_labels(views)[0, 0]:.2f}")
        0.90
    """
    chex.assert_shape(logits, (None, None, ...))
    probs = jax.nn.softmax(widen(logits)).mean(0)
    return jax.lax.stop_gradient(sharpen(probs, temperature))
