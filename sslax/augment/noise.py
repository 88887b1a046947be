"""Noise for inputs of any shape."""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, ScalarLike

from sslax.augment import hashing
from sslax.precision import floating, widen


def gaussian_noise(
    key: PRNGKeyArray, x: Float[Array, "..."], stddev: ScalarLike = 0.1
) -> Float[Array, "..."]:
    """Adds independent normal noise to every entry. Integer input comes back as float32."""
    return (widen(x) + stddev * hashing.normal(key, x.shape)).astype(floating(x))


def masking_noise(
    key: PRNGKeyArray, x: Float[Array, "..."], rate: ScalarLike
) -> Float[Array, "..."]:
    """Zeroes each entry with probability `rate`, and leaves the rest as they are."""
    return jnp.where(hashing.uniform(key, x.shape) < rate, 0, x)
