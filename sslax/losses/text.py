"""Losses that tie images to their captions (Dong et al. 2017)."""

import chex
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar, ScalarLike

from sslax.losses.gan import Form, discriminator_loss
from sslax.precision import widen

Codes = Float[Array, "batch features"]
Logits = Float[Array, "..."]


def ranking_loss(images: Codes, captions: Codes, margin: ScalarLike = 0.2) -> Scalar:
    """Asks that each image be nearer to its caption than to any other, and the reverse.

    It is the hinge on cosine similarity of Kiros et al. (2014), averaged over the wrong pairs and
    summed over the two directions. Every other row counts as wrong, whatever its caption.

    Example:
        >>> print(ranking_loss(jnp.eye(2), jnp.eye(2)), ranking_loss(jnp.eye(2), 1 - jnp.eye(2)))
        0.0 2.4
    """
    chex.assert_rank(images, 2)
    chex.assert_equal_shape([images, captions])
    similarity = unit_length(images) @ unit_length(captions).T
    right, wrong = jnp.diagonal(similarity), ~jnp.eye(len(images), dtype=bool)
    hinges = sum(
        jnp.maximum(margin + each - right[:, None], 0) for each in (similarity, similarity.T)
    )
    return jnp.where(wrong, hinges, 0).sum() / max(len(images) * (len(images) - 1), 1)


def text_discriminator_loss(
    matching: Logits, mismatching: Logits, relevant: Logits, form: Form = "non_saturating"
) -> Scalar:
    """The loss of a discriminator that sees an image and a caption.

    Args:
        matching: Logits for real images with their own captions, which it should accept.
        mismatching: For real images with other captions. It should refuse them, at half weight.
        relevant: For edited images with the captions that they were edited to fit, likewise.
        form: As in `discriminator_loss`.
    """
    first, second = (discriminator_loss(matching, wrong, form) for wrong in (mismatching, relevant))
    return (first + second) / 2


def unit_length(codes: Codes) -> Codes:
    codes = widen(codes)
    return codes / jnp.sqrt(jnp.square(codes).sum(-1, keepdims=True) + 1e-12)
