"""Cutout (DeVries and Taylor 2017)."""

import chex
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray, ScalarLike

from sslax.augment import hashing
from sslax.augment.crop import Images


def cover(
    images: Images, corners: Int[Array, "batch 2"], sides: Int[Array, "batch 2"], fill: ArrayLike
) -> Images:
    """Fills one rectangle in each image, given its top left corner and its height and width."""
    chex.assert_rank(images, 4)
    offsets = (jnp.arange(images.shape[1 + axis])[None] - corners[:, axis, None] for axis in (0, 1))
    rows, columns = ((at >= 0) & (at < sides[:, axis, None]) for axis, at in enumerate(offsets))
    inside = rows[:, :, None, None] & columns[:, None, :, None]
    return jnp.where(inside, jnp.array(fill, images.dtype, ndmin=4), images)


def cutout(
    key: PRNGKeyArray,
    images: Images,
    size: ScalarLike = 0.5,
    fill: ArrayLike | None = None,
    vary: bool = False,
) -> Images:
    """Covers a patch of each image, centred anywhere and clipped at the border.

    Args:
        key: Every image gets its own draw.
        images: NHWC, of any dtype.
        size: The patch's sides, as a share of the image's.
        fill: One value, or one for each channel. By default 128 for integers and 0 for floats.
        vary: Whether to draw each patch's size uniformly, up to `size`.
    """
    uniform, extent = hashing.uniform(key, (len(images), 3)), jnp.array([images.shape[1:3]])
    sides = jnp.round(size * extent * jnp.where(vary, uniform[:, 2:], 1)).astype(jnp.int32)
    if fill is None:
        fill = 128 if jnp.issubdtype(images.dtype, jnp.integer) else 0
    return cover(images, (uniform[:, :2] * extent).astype(jnp.int32) - sides // 2, sides, fill)
