"""A convolution layer whose gradient on a CPU is matrix products.

XLA's own CPU kernels for the gradient of a filter, and of a strided convolution's input, run tens
of times more slowly than its matrix product. Accelerators and bf16 use XLA's convolution as it is.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Images = Float[Array, "batch height width channels"]
Kernel = Float[Array, "rows columns channels features"]

_LAYOUT = ("NHWC", "HWIO", "NHWC")
_CACHED_POSITIONS = 2048


def conv(features: int, side: int, stride: int = 1, **options: Any) -> nn.Conv:
    """A square convolution with "same" padding."""
    return nn.Conv(features, (side, side), stride, conv_general_dilated=convolve, **options)


def convolve(
    x: Images, kernel: Kernel, strides: tuple[int, int], *args: Any, **options: Any
) -> Images:
    if jax.default_backend() != "cpu" or x.dtype != jnp.float32:
        return jax.lax.conv_general_dilated(x, kernel, strides, *args, **options)
    if tuple(strides) == (1, 1) and kernel.shape[:2] == (3, 3):
        return _three_by_three(x, kernel)
    return _patches(x, len(kernel), strides[0]) @ kernel.reshape(-1, kernel.shape[3])


def fold_pixels(x: Images, side: int) -> Images:
    """Moves each square of pixels into the channels of one."""
    _, height, width, channels = x.shape
    x = x.reshape(-1, height // side, side, width // side, side, channels).swapaxes(2, 3)
    return x.reshape(-1, height // side, width // side, side * side * channels)


def unfold_pixels(x: Images, side: int) -> Images:
    """The inverse of `fold_pixels`: the sub-pixel shuffle of Shi et al. (2016)."""
    _, height, width, channels = x.shape
    x = x.reshape(-1, height, width, side, side, channels // side**2).swapaxes(2, 3)
    return x.reshape(-1, side * height, side * width, channels // side**2)


def _patches(x: Images, side: int, stride: int) -> Images:
    """Each output position's inputs, side by side in the channel axis."""
    pads = jax.lax.padtype_to_pads(x.shape[1:3], (side, side), (stride, stride), "SAME")
    x = jnp.pad(x, [(0, 0), *pads, (0, 0)])
    for axis in (2, 1):
        end = x.shape[axis] - side + 1
        x = jnp.concatenate(
            [jax.lax.slice_in_dim(x, i, end + i, stride, axis) for i in range(side)], 3
        )
    return x


def _forward(x: Images, kernel: Kernel) -> Images:
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=_LAYOUT)


def _backward(saved: tuple[Images, Kernel], grad: Images) -> tuple[Images, Kernel]:
    x, kernel = saved
    batch, height, width, channels = x.shape
    # A few images at a time keep the copies in the cache. A loop would undo any sharding.
    most = max(_CACHED_POSITIONS // (height * width), 1)
    size = max(size for size in range(1, most + 1) if batch % size == 0)
    if batch <= 2 * most or jax.sharding.get_abstract_mesh().size > 1:
        taps = _taps(x, grad)
    else:
        chunks = tuple(part.reshape(-1, size, *part.shape[1:]) for part in (x, grad))
        start = jnp.zeros((3 * channels, 3 * grad.shape[3]), x.dtype)
        taps, _ = jax.lax.scan(lambda total, each: (total + _taps(*each), None), start, chunks)
    grad_kernel = taps.reshape(3, channels, 3, -1).transpose(2, 0, 1, 3)
    return _forward(grad, kernel[::-1, ::-1].swapaxes(2, 3)), grad_kernel


def _taps(x: Images, grad: Images) -> Float[Array, "3*channels 3*features"]:
    # Shifting x along the columns and the gradient along the rows gives all nine taps in one
    # product, from three copies of each in place of nine of x.
    _, height, width, _ = x.shape
    wide = jnp.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)])
    tall = jnp.pad(grad, [(0, 0), (1, 1), (0, 0), (0, 0)])
    left = jnp.concatenate([wide[:, :, j : j + width] for j in range(3)], 3)
    right = jnp.concatenate([tall[:, 2 - i : 2 - i + height] for i in range(3)], 3)
    return jnp.einsum("nc,no->co", *(part.reshape(-1, part.shape[3]) for part in (left, right)))


_three_by_three = jax.custom_vjp(_forward)
_three_by_three.defvjp(lambda x, kernel: (_forward(x, kernel), (x, kernel)), _backward)
