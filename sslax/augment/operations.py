"""RandAugment's operations, as Pillow defines them, on batches of bytes.

Each takes NHWC uint8 images with one channel or three, and one magnitude for each image.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

Bytes = UInt8[Array, "batch height width channels"]
Magnitudes = Float[Array, " batch"]
Matrices = Float[Array, "batch 2 3"]


def autocontrast(images: Bytes) -> Bytes:
    """Stretches each channel to the full range."""
    x = images.astype(jnp.int32)
    low, high = x.min((1, 2), keepdims=True), x.max((1, 2), keepdims=True)
    stretched = (x - low + 1e-3) * (255 / jnp.maximum(high - low, 1))
    return jnp.where(high > low, _truncate(stretched), images)


def equalize(images: Bytes) -> Bytes:
    """Flattens each channel's histogram."""

    def plane(values: Array) -> Array:
        counts = jnp.zeros(256, jnp.int32).at[values].add(1)
        step = (values.size - counts[values.max()]) // 255
        table = (step // 2 + counts.cumsum() - counts) // jnp.maximum(step, 1)
        return jnp.where(step > 0, jnp.minimum(table, 255)[values], values)

    return jax.vmap(jax.vmap(plane, 2, 2))(images.astype(jnp.int32)).astype(jnp.uint8)


def posterize(images: Bytes, bits: Magnitudes) -> Bytes:
    """Keeps so many of the highest bits."""
    dropped = _each(8 - bits.astype(jnp.uint8))
    return images >> dropped << dropped


def solarize(images: Bytes, threshold: Magnitudes) -> Bytes:
    """Inverts the values at or above the threshold."""
    return jnp.where(images >= _each(threshold), 255 - images, images)


def brightness(images: Bytes, factor: Magnitudes) -> Bytes:
    """0 gives black and 1 changes nothing."""
    return _blend(jnp.zeros(()), images, factor)


def color(images: Bytes, factor: Magnitudes) -> Bytes:
    """0 gives the grey image."""
    return _blend(_grey(images), images, factor)


def contrast(images: Bytes, factor: Magnitudes) -> Bytes:
    """0 gives the mean grey."""
    return _blend(jnp.floor(_grey(images).mean((1, 2), keepdims=True) + 0.5), images, factor)


def sharpness(images: Bytes, factor: Magnitudes) -> Bytes:
    """0 gives a blurred image, apart from its border."""
    x, (_, height, width, _) = images.astype(jnp.float32), images.shape
    if min(height, width) < 3:
        return images
    around = sum(x[:, i : height - 2 + i, j : width - 2 + j] for i in range(3) for j in range(3))
    blurred = x.at[:, 1:-1, 1:-1].set(jnp.floor((around + 4 * x[:, 1:-1, 1:-1]) / 13 + 0.5))
    return _blend(blurred, images, factor)


def transform(images: Bytes, matrices: Matrices, fill: int) -> Bytes:
    """Shows at each (x, y) the pixel nearest to `matrix @ (x, y, 1)`, or else `fill`."""
    _, height, width, _ = images.shape
    x, y = jnp.arange(width)[None] + 0.5, jnp.arange(height)[:, None] + 0.5

    def one(image: Array, matrix: Array) -> Array:
        column, row = (jnp.floor(m[0] * x + m[1] * y + m[2]).astype(jnp.int32) for m in matrix)
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        at = jnp.where(inside, row * width + column, 0)
        picked = image.reshape(height * width, -1).at[at].get(mode="promise_in_bounds")
        return jnp.where(inside[..., None], picked, fill)

    return jax.vmap(one)(images, matrices)


def rotation(degrees: Magnitudes, height: int, width: int) -> Matrices:
    """Matrices that turn images anticlockwise about their centres."""
    cos, sin = jnp.cos(jnp.deg2rad(degrees)), jnp.sin(jnp.deg2rad(degrees))
    x, y = width / 2, height / 2
    rows = [[cos, -sin, x - cos * x + sin * y], [sin, cos, y - sin * x - cos * y]]
    return jnp.moveaxis(jnp.array(rows), 2, 0)


def shearing(slope: Magnitudes, axis: int) -> Matrices:
    """Matrices that shear along x (axis 0) or y (axis 1), about the top left corner."""
    return _identities(slope).at[:, axis, 1 - axis].set(slope)


def translation(pixels: Magnitudes, axis: int) -> Matrices:
    return _identities(pixels).at[:, axis, 2].set(pixels)


def _identities(magnitudes: Magnitudes) -> Matrices:
    return jnp.tile(jnp.eye(2, 3), (len(magnitudes), 1, 1))


def _grey(images: Bytes) -> Array:
    x = images.astype(jnp.float32)
    if x.shape[3] == 1:
        return x
    return jnp.floor(0.299 * x[..., :1] + 0.587 * x[..., 1:2] + 0.114 * x[..., 2:] + 0.5)


def _blend(other: Array, images: Bytes, factor: Magnitudes) -> Bytes:
    return _truncate(other + _each(factor) * (images - other))


def _truncate(x: Array) -> Bytes:
    return jnp.clip(x, 0, 255).astype(jnp.uint8)


def _each(magnitudes: Array) -> Array:
    return magnitudes.reshape(-1, 1, 1, 1)
