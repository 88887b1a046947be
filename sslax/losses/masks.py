"""Losses and measures for masks that are learned without masks.

A mask gives each pixel a value from 0 to 1, and the object is where that is at least a half.
"""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Scalar, ScalarLike

from sslax.precision import widen

Images = Float[Array, "batch height width channels"]
Masks = Float[Array, "batch height width"]
TrueMasks = Bool[Array, "batch height width"]

THRESHOLD = 0.5


def blend(mask: Masks, foreground: Images, background: Images) -> Images:
    """a · G(x) + (1 - a) · x (Mejjati et al. 2018).

    Example:
        >>> image = jnp.ones((1, 1, 1, 1))
        >>> print(blend(jnp.full((1, 1, 1), 0.25), 4 * image, 0 * image).item())
        1.0
    """
    chex.assert_equal_shape([foreground, background])
    chex.assert_shape(mask, background.shape[:-1])
    return background + mask[..., None] * (foreground - background)


def cycle_loss(x: Float[Array, "..."], returned: Float[Array, "..."]) -> Scalar:
    """The mean absolute difference after a round trip (Zhu et al. 2017).

    On the masks of an image and of its translation, it is the agreement of Chen et al. (2018).
    """
    chex.assert_equal_shape([x, returned])
    return jnp.abs(widen(x) - widen(returned)).mean()


def softness_loss(mask: Masks) -> Scalar:
    """The mean of a (1 - a). Without it, a strong edit under a faint mask passes as sparse."""
    return (widen(mask) * (1 - widen(mask))).mean()


def border_loss(mask: Masks) -> Scalar:
    """The mean of the mask along the image's four edges, where an object seldom is."""
    chex.assert_rank(mask, 3)
    edges = [mask[:, 0], mask[:, -1], mask[:, 1:-1, 0], mask[:, 1:-1, -1]]
    return widen(jnp.concatenate(edges, 1)).mean()


def shortfall_loss(mask: Masks, least: ScalarLike) -> Scalar:
    """log(least / mean) for each mask whose mean is below `least`, averaged over the batch.

    An empty mask is a trap: nothing is edited, so nothing learns. In the logarithm, the gradient
    survives a saturated sigmoid.
    """
    chex.assert_rank(mask, 3)
    mean = widen(mask).mean((1, 2)) + 1e-18
    return jnp.log(jnp.maximum(least / mean, 1)).mean()


def variation_mask(edits: Float[Array, "edits batch height width channels"]) -> Masks:
    """Where several edits of each image differ from one another.

    It is each pixel's standard deviation across the edits, scaled so that Otsu's threshold for
    the image falls at a half. For images from -1 to 1, under one grey level counts as no change.

    Example:
        >>> edits = jnp.array([[0.0, 0.5], [0.0, -0.5]]).reshape(2, 1, 1, 2, 1)
        >>> print(variation_mask(edits) >= 0.5)
        [[[False  True]]]
    """
    chex.assert_rank(edits, 5)
    spread = jnp.sqrt(widen(edits).var(0).mean(-1))
    threshold = jnp.maximum(jax.vmap(otsu_threshold)(spread), 2 / 255)
    return spread / (spread + threshold[:, None, None])


def otsu_threshold(values: Float[Array, "..."], levels: int = 64) -> Scalar:
    """The cut, among evenly spaced ones, with the most variance between its sides (Otsu 1979)."""
    values = widen(values).ravel()
    cuts = jnp.linspace(values.min(), values.max(), levels + 1)[1:-1]
    above = values[None] >= cuts[:, None]
    share, excess = above.mean(1), jnp.where(above, (values - values.mean())[None], 0).mean(1)
    return cuts[jnp.argmax(jnp.square(excess) / jnp.maximum(share * (1 - share), 1e-12))]


def iou(mask: Masks, truth: TrueMasks, threshold: ScalarLike = THRESHOLD) -> Float[Array, " batch"]:
    """Each image's intersection over union. It is 1 where both masks are empty.

    Example:
        >>> print(iou(jnp.array([[[0.9, 0.8, 0.1]]]), jnp.array([[[True, False, False]]])))
        [0.5]
    """
    chex.assert_equal_shape([mask, truth])
    found, truth = mask >= threshold, truth.astype(bool)
    both, either = (found & truth).sum((1, 2)), (found | truth).sum((1, 2))
    return jnp.where(either > 0, both / jnp.maximum(either, 1), 1.0)


def peak_in_box(mask: Masks, truth: TrueMasks) -> Bool[Array, " batch"]:
    """Whether each mask's peak lies in the true mask's bounding box, and is not 0."""
    chex.assert_equal_shape([mask, truth])
    peak = jnp.divmod(mask.reshape(len(mask), -1).argmax(1), mask.shape[2])

    def within(place: Array, filled: Array) -> Array:
        offsets = jnp.arange(filled.shape[1])[None] - place[:, None]
        return (filled & (offsets <= 0)).any(1) & (filled & (offsets >= 0)).any(1)

    return within(peak[0], truth.any(2)) & within(peak[1], truth.any(1)) & mask.any((1, 2))
