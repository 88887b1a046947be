"""Arithmetic runs in at least float32, whatever the dtype of its inputs."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike


def widen(x: ArrayLike) -> Array:
    """Casts integers and half-precision floats to float32, and leaves wider floats alone."""
    x = jnp.asarray(x)
    return x if x.dtype == jnp.float64 else x.astype(jnp.float32)


def floating(x: ArrayLike) -> np.dtype:
    """The dtype of a fractional result computed from `x`: its own, or float32 for integers."""
    dtype = jnp.result_type(x)
    return dtype if jnp.issubdtype(dtype, jnp.floating) else np.dtype(np.float32)


def like(original: Array, result: Array) -> Array:
    """Casts `result` back to the dtype of `original`, rounding if that is an integer."""
    dtype = jnp.result_type(original)
    return (result if dtype == floating(original) else jnp.round(result)).astype(dtype)
