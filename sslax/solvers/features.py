"""Feature matrices, dense or sparse, which the solvers touch only through products."""

from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO
from jaxtyping import Array, Bool, Float

Matrix: TypeAlias = Float[Array, "rows features"] | BCOO


class Linear(NamedTuple):
    """The model `x @ w + b`, with one output or a trailing axis of them."""

    w: Float[Array, "features ..."]
    b: Float[Array, "..."]

    def __call__(self, x: Matrix | np.ndarray) -> Float[Array, "rows ..."]:
        with jax.default_matmul_precision("highest"):
            return x @ self.w + self.b[None]


def zero_model(x: Matrix, *outputs: int) -> Linear:
    """Returns the model of the rows of `x` whose every output is zero."""
    return Linear(jnp.zeros((x.shape[1], *outputs), x.dtype), jnp.zeros(outputs, x.dtype))


def row_weights(x: Matrix, mask: Bool[Array, " rows"] | None) -> Float[Array, " rows"]:
    """Returns 1 for each row that counts and 0 for each row of padding."""
    return jnp.ones(x.shape[0], x.dtype) if mask is None else mask.astype(x.dtype)


def column_means(x: Matrix, weights: Float[Array, " rows"]) -> Float[Array, " features"]:
    """Returns the weighted mean row, or zeros if no row has any weight."""
    return (weights / jnp.maximum(weights.sum(), jnp.finfo(x.dtype).tiny)) @ x


def centered(model: Linear, mean: Float[Array, " features"]) -> Linear:
    """Returns the model that does to `x` what `model` does to `x - mean`.

    Folding the mean into the bias keeps a sparse `x` sparse.
    """
    return Linear(model.w, model.b - mean @ model.w)
