"""Networks from images to images, and the patch discriminator that judges them."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from sslax.models.convolution import Images, conv, fold_pixels, unfold_pixels
from sslax.precision import widen

activation = functools.partial(nn.leaky_relu, negative_slope=0.2)
he_normal = nn.initializers.he_normal()


class UNet(nn.Module):
    """Halves the resolution, applies residual blocks, and climbs back with skip connections.

    It takes images, or images and a code for each, which joins them at the lowest resolution.

    Attributes:
        outputs: Channels of the output, which has the input's height and width.
        widths: Channels at each resolution, from the finest.
        blocks: Residual blocks at the coarsest.
        patch: The side of the squares of pixels that the finest resolution treats as one.
        smooth: Whether to enlarge by interpolation, as suits a mask. Otherwise each position in
            a square has its own weights, which lets the network draw a texture on a plain region.
        normalize: Whether to standardise half of each image's channels on the way down.
        dtype: Of activations. Parameters and outputs are float32.
    """

    outputs: int
    widths: Sequence[int] = (16, 32, 64)
    blocks: int = 2
    patch: int = 1
    smooth: bool = False
    normalize: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, inputs: Images | tuple[Images, Float[Array, "batch code"]]) -> Images:
        x, code = inputs if isinstance(inputs, tuple) else (inputs, None)
        layer = functools.partial(conv, side=3, kernel_init=he_normal, dtype=self.dtype)
        _, height, width, _ = x.shape
        stride = self.patch << len(self.widths) - 1
        x = jnp.pad(x, [(0, 0), (0, -height % stride), (0, -width % stride), (0, 0)], "edge")

        x, skips = fold_pixels(x, self.patch), []
        for level, features in enumerate(self.widths):
            x = layer(features, stride=2 if level else 1)(x)
            if self.normalize:  # Half show contrast within the image, and half absolute colour.
                half = features // 2
                x = jnp.concatenate([instance_norm(x[..., :half]), x[..., half:]], 3)
            x = activation(x)
            skips.append(x)
        if code is not None:
            x += nn.Dense(x.shape[3], dtype=self.dtype)(code)[:, None, None]
        for _ in range(self.blocks):
            x += layer(x.shape[3])(activation(layer(x.shape[3])(x))) / 2
        for level, skip in reversed(list(enumerate(skips[:-1]))):
            x = activation(skip + self._enlarge(x, skip.shape[3], 2))
            x = activation(layer(x.shape[3])(x)) if level else x
        outputs = self.outputs * (1 if self.smooth else self.patch**2)
        x = widen(conv(outputs, 3, kernel_init=nn.initializers.normal(0.02), dtype=self.dtype)(x))
        x = interpolate(x, self.patch) if self.smooth else unfold_pixels(x, self.patch)
        return x[:, :height, :width]

    def _enlarge(self, x: Images, features: int, factor: int) -> Images:
        if self.smooth:
            return interpolate(nn.Dense(features, dtype=self.dtype)(x), factor)
        return unfold_pixels(nn.Dense(features * factor**2, dtype=self.dtype)(x), factor)


class PatchDiscriminator(nn.Module):
    """Gives `outputs` numbers for each patch of an image (Isola et al. 2017).

    Attributes:
        outputs: Channels of the output.
        widths: Channels in each 4 × 4 convolution, which halves the resolution.
        normalize: Whether to standardise each image's channels after all but the first.
        dtype: Of activations. Parameters and outputs are float32.
    """

    outputs: int
    widths: Sequence[int] = (32, 64, 128)
    normalize: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: Images) -> Images:
        for level, features in enumerate(self.widths):
            x = conv(features, 4, 2, kernel_init=he_normal, dtype=self.dtype)(x)
            x = activation(instance_norm(x) if self.normalize and level else x)
        return nn.Dense(self.outputs)(widen(x))


def instance_norm(x: Images) -> Images:
    return nn.standardize(widen(x), (1, 2), epsilon=1e-3).astype(x.dtype)


def interpolate(x: Images, factor: int) -> Images:
    batch, height, width, channels = x.shape
    return jax.image.resize(x, (batch, factor * height, factor * width, channels), "linear")
