"""Small random rotations, zooms, shears and shifts."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, ScalarLike

from sslax.augment.crop import Images
from sslax.precision import like, widen


def warp(images: Images, matrices: Float[Array, "batch 2 3"]) -> Images:
    """Resamples each image bilinearly, extending its border outwards.

    Args:
        images: NHWC. Integer pixels are rounded.
        matrices: Each maps an output position (row, column, 1), measured from the image's
            centre, to the input position that it shows.
    """
    chex.assert_rank(images, 4)
    _, height, width, _ = images.shape
    centre = (height - 1) / 2, (width - 1) / 2
    rows = jnp.arange(height, dtype=matrices.dtype)[:, None] - centre[0]
    columns = jnp.arange(width, dtype=matrices.dtype)[None, :] - centre[1]

    def one(image: Array, matrix: Array) -> Array:
        # Elementwise, because a matrix product would round positions to bf16 on a TPU.
        source = [
            m[0] * rows + m[1] * columns + m[2] + c for m, c in zip(matrix, centre, strict=True)
        ]

        def resample(plane: Array) -> Array:
            return jax.scipy.ndimage.map_coordinates(plane, source, order=1, mode="nearest")

        return jax.vmap(resample, in_axes=2, out_axes=2)(image)

    return like(images, jax.vmap(one)(widen(images), matrices))


def affine_jitter(
    key: PRNGKeyArray,
    images: Images,
    rotate: ScalarLike = 15.0,
    zoom: ScalarLike = 0.1,
    shear: ScalarLike = 0.1,
    shift: ScalarLike = 0.08,
) -> Images:
    """Warps each image by its own affine map, drawn uniformly within the bounds given.

    Args:
        key: Every image gets its own draw.
        images: NHWC.
        rotate: The largest rotation, in degrees.
        zoom: The largest log of the scale, drawn for each axis.
        shear: The largest horizontal slant, in pixels per row.
        shift: The largest shift, as a share of the side.
    """
    chex.assert_rank(images, 4)
    count, height, width, _ = images.shape
    angle, tall, wide, slant, down, right = jax.random.uniform(key, (6, count), minval=-1)
    cos, sin = jnp.cos(jnp.deg2rad(rotate) * angle), jnp.sin(jnp.deg2rad(rotate) * angle)
    tall, wide = jnp.exp(zoom * tall), jnp.exp(zoom * wide)
    matrices = jnp.array(
        [
            [tall * cos, -tall * sin, shift * height * down],
            [wide * sin + shear * slant, wide * cos, shift * width * right],
        ]
    )
    return warp(images, jnp.moveaxis(matrices, 2, 0))
