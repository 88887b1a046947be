"""Bulk random numbers from a keyed hash of each entry's position.

`jax.random` spends 20 rounds on every number, in a loop that XLA's CPU backend does not fuse: a
fifth of a small network's step. Noise and masks do not need that strength. As with `jax.random`,
the values depend only on the key and the shape, not on the device or the sharding.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray


def scramble(x: Array) -> Array:
    """MurmurHash3's finaliser: a bijection of uint32 in which every bit moves every other."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def uniform(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """float32 values strictly between 0 and 1."""
    words = scramble(jax.random.key_data(key) + np.uint32(0x9E3779B9))
    positions = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    bits = scramble(scramble(positions + words[0]) ^ words[1])
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23


def normal(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """Standard normal float32 values."""
    return math.sqrt(2) * jax.lax.erf_inv(2 * uniform(key, shape) - 1)
