"""A small convolutional classifier."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from sslax.models.norm import norm_layers
from sslax.precision import widen


class ConvNet(nn.Module):
    """3 × 3 convolutions that each halve the resolution, and a linear layer on their output.

    Attributes:
        outputs: The number of logits.
        widths: Channels in each convolution.
        momentum: The decay of BatchNorm's running statistics.
        dtype: Of activations. Parameters, statistics and logits are float32.
    """

    outputs: int
    widths: Sequence[int] = (32, 64, 128)
    momentum: float = 0.999
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch height width channels"], train: bool = False, groups: int = 1
    ) -> Float[Array, "batch outputs"]:
        norm = norm_layers(self, train, groups, self.momentum)
        for width in self.widths:
            x = norm()(nn.Conv(width, (3, 3), 2, use_bias=False, dtype=self.dtype)(x))
        return nn.Dense(self.outputs)(widen(x).reshape(len(x), -1))
