"""Adversarial losses, from a discriminator's logits of any shape."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from sslax.precision import widen

Form = Literal["non_saturating", "minimax", "least_squares"]


def discriminator_loss(
    real_logits: Float[Array, "..."],
    fake_logits: Float[Array, "..."],
    form: Form = "non_saturating",
) -> Scalar:
    """-E log D(x) - E log(1 - D(G(z))) (Goodfellow et al. 2014).

    The "least_squares" form is ½ E (D(x) - 1)² + ½ E D(G(z))², on raw outputs (Mao et al. 2017).

    Example:
        >>> print(f"{discriminator_loss(jnp.zeros(4), jnp.zeros(4)):.3f}")
        1.386
    """
    return _loss(real_logits, True, form) + _loss(fake_logits, False, form)


def generator_loss(fake_logits: Float[Array, "..."], form: Form = "non_saturating") -> Scalar:
    """-E log D(G(z)) (Goodfellow et al. 2014).

    The "minimax" form is E log(1 - D(G(z))), whose gradient vanishes while the discriminator
    is winning. The "least_squares" form is ½ E (D(G(z)) - 1)².
    """
    return -_loss(fake_logits, False, form) if form == "minimax" else _loss(fake_logits, True, form)


def _loss(logits: Array, real: bool, form: Form) -> Scalar:
    if form not in get_args(Form):
        raise ValueError(f"form must be one of {get_args(Form)}, not {form!r}.")
    logits = widen(logits)
    if form == "least_squares":
        return jnp.square(logits - float(real)).mean() / 2
    return jax.nn.softplus(-logits if real else logits).mean()
