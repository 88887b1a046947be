"""The Wide ResNet (Zagoruyko and Komodakis 2016) of the MixMatch reference code."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from sslax.models.convolution import conv
from sslax.models.norm import norm_layers
from sslax.precision import widen

conv_init = nn.initializers.variance_scaling(2.0, "fan_out", "normal")


class WideResNet(nn.Module):
    """Pre-activation residual stages, each after the first halving the resolution.

    Attributes:
        outputs: The number of logits.
        widths: Channels in each stage. The default, with four blocks, is WRN-28-2.
        blocks: Residual blocks in each stage.
        momentum: The decay of BatchNorm's running statistics.
        dtype: Of activations. Parameters, statistics and logits are float32.
    """

    outputs: int
    widths: Sequence[int] = (32, 64, 128)
    blocks: int = 4
    momentum: float = 0.999
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch height width channels"], train: bool = False, groups: int = 1
    ) -> Float[Array, "batch outputs"]:
        norm = norm_layers(self, train, groups, self.momentum)
        layer = functools.partial(conv, kernel_init=conv_init, dtype=self.dtype)

        x = layer(16, 3)(x)
        for stage, width in enumerate(self.widths):
            for block in range(self.blocks):
                stride = 2 if stage > 0 and block == 0 else 1
                activated = norm()(x)
                y = layer(width, 3, stride)(activated)
                y = layer(width, 3)(norm()(y))
                shortcut = activated if stage == block == 0 else x
                if shortcut.shape != y.shape:
                    shortcut = layer(width, 1, stride)(shortcut)
                x = shortcut + y
        features = widen(norm()(x)).mean((1, 2))
        return nn.Dense(self.outputs, kernel_init=nn.initializers.glorot_normal())(features)
