"""A small convolutional network, and its mirror image."""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from sslax.models.convolution import conv, unfold_pixels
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
            x = norm()(conv(width, 3, 2, use_bias=False, dtype=self.dtype)(x))
        return nn.Dense(self.outputs)(widen(x).reshape(x.shape[0], -1))


class ConvDecoder(nn.Module):
    """`ConvNet` in reverse: a linear layer, then sub-pixel convolutions (Shi et al. 2016).

    Attributes:
        shape: Of one output image, which is cropped from the next multiple of the stride.
        widths: Channels at each resolution, from the coarsest.
        momentum: The decay of BatchNorm's running statistics.
        dtype: Of activations. Parameters, statistics and outputs are float32.
    """

    shape: tuple[int, ...]
    widths: Sequence[int] = (128, 64, 32)
    momentum: float = 0.999
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, z: Float[Array, "batch latent"], train: bool = False, groups: int = 1
    ) -> Float[Array, "batch height width channels"]:
        norm = norm_layers(self, train, groups, self.momentum)
        height, width, channels = self.shape
        coarsest = (*(-(-side >> len(self.widths)) for side in (height, width)), self.widths[0])
        x = nn.Dense(math.prod(coarsest), dtype=self.dtype)(z).reshape(-1, *coarsest)
        for features in (*self.widths[1:], channels):
            x = unfold_pixels(conv(4 * features, 3, dtype=self.dtype)(norm()(x)), 2)
        return widen(x[:, :height, :width])
