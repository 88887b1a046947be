"""A multilayer perceptron."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from sslax.precision import widen


class MLP(nn.Module):
    """ReLU layers on the flattened input. It keeps no batch statistics.

    Attributes:
        outputs: The number of logits.
        widths: Units in each hidden layer. With none, the model is linear.
        dtype: Of activations. Parameters and logits are float32.
    """

    outputs: int
    widths: Sequence[int] = (256, 256)
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch ..."], train: bool = False, groups: int = 1
    ) -> Float[Array, "batch outputs"]:
        x = x.reshape(len(x), -1)
        for width in self.widths:
            x = nn.relu(nn.Dense(width, dtype=self.dtype)(x))
        return nn.Dense(self.outputs)(widen(x))
