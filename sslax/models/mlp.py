"""A multilayer perceptron."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from sslax.precision import widen

Activation = Literal["relu", "leaky_relu", "softplus", "sigmoid"]
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": nn.relu,
    "leaky_relu": lambda x: nn.leaky_relu(x, 0.2),
    "softplus": nn.softplus,
    "sigmoid": nn.sigmoid,
}


class MLP(nn.Module):
    """Dense layers on the flattened input. It keeps no batch statistics.

    Attributes:
        outputs: The number of outputs, or the shape to give them.
        widths: Units in each hidden layer. With none, the model is linear.
        activation: Of the hidden layers.
        dtype: Of activations. Parameters and outputs are float32.
    """

    outputs: int | tuple[int, ...]
    widths: Sequence[int] = (256, 256)
    activation: Activation = "relu"
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch ..."], train: bool = False, groups: int = 1
    ) -> Float[Array, "batch ..."]:
        shape = (self.outputs,) if isinstance(self.outputs, int) else self.outputs
        x = x.reshape(x.shape[0], -1)
        for width in self.widths:
            x = ACTIVATIONS[self.activation](nn.Dense(width, dtype=self.dtype)(x))
        return nn.Dense(math.prod(shape))(widen(x)).reshape(-1, *shape)
