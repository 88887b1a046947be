"""Random translation by whole pixels, with mirroring."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray, Shaped

Images = Shaped[Array, "batch height width channels"]


def shift_and_flip(
    images: Images, shifts: Int[Array, "batch 2"], flips: Bool[Array, " batch"]
) -> Images:
    """Crops each reflect-padded image at its own offset, then mirrors those marked.

    Args:
        images: NHWC, of any dtype.
        shifts: The crop's offset from the centre, as (down, right).
        flips: Which images to mirror left to right.
    """
    chex.assert_rank(images, 4)
    _, height, width, _ = images.shape

    def one(image: Array, shift: Array, flip: Array) -> Array:
        columns = jnp.where(flip, jnp.arange(width)[::-1], jnp.arange(width))
        rows = _reflect(jnp.arange(height) + shift[0], height)
        columns = _reflect(columns + shift[1], width)
        return image.at[rows[:, None], columns[None, :]].get(mode="promise_in_bounds")

    return jax.vmap(one)(images, shifts, flips)


def flip_crop(key: PRNGKeyArray, images: Images, pad: int = 4, flip: bool = True) -> Images:
    """Reflect-pads each image, crops it at random and mirrors it half of the time.

    Args:
        key: Every image gets its own draw.
        images: NHWC, of any dtype.
        pad: The largest shift along each axis, in pixels.
        flip: Whether to mirror. Turn it off for digits and text.

    Example:
        >>> flip_crop(jax.random.key(0), jnp.zeros((8, 32, 32, 3), jnp.uint8)).shape
        (8, 32, 32, 3)
    """
    bits = jax.random.bits(key, (len(images), 3), jnp.uint32)
    shifts = (bits[:, :2] % (2 * pad + 1)).astype(jnp.int32) - pad
    return shift_and_flip(images, shifts, (bits[:, 2] % 2 == 1) & flip)


def _reflect(positions: Array, size: int) -> Array:
    """Folds positions into `range(size)` without repeating the edge."""
    last = size - 1
    return last - jnp.abs(positions % max(2 * last, 1) - last)
