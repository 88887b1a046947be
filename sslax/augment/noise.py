"""Noise for inputs of any shape."""

import jax
from jaxtyping import Array, Float, PRNGKeyArray, ScalarLike

from sslax.precision import floating, widen


def gaussian_noise(
    key: PRNGKeyArray, x: Float[Array, "..."], stddev: ScalarLike = 0.1
) -> Float[Array, "..."]:
    """Adds independent normal noise to every entry. Integer input comes back as float32."""
    return (widen(x) + stddev * jax.random.normal(key, x.shape)).astype(floating(x))
