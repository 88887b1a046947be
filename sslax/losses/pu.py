"""Risks for a binary classifier, from positive (P), negative (N) and unlabeled (U) examples.

A logit above zero predicts the positive class, and `prior` is that class's share of U.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar, ScalarLike

from sslax.precision import widen

Margin = Callable[[Array], Array]
"""The loss of an example as a function of its margin: its logit times its label, ±1."""


def sigmoid_loss(margin: Array) -> Array:
    """A smooth count of mistakes."""
    return jax.nn.sigmoid(-margin)


def pn_risk(
    logits_p: Float[Array, " positive"],
    logits_n: Float[Array, " negative"],
    prior: ScalarLike,
    loss: Margin = sigmoid_loss,
) -> Scalar:
    """The ordinary supervised risk, with the positives weighted by `prior`, their true share."""
    return prior * loss(widen(logits_p)).mean() + (1 - prior) * loss(-widen(logits_n)).mean()


def pu_risk(
    logits_p: Float[Array, " positive"],
    logits_u: Float[Array, " unlabeled"],
    prior: ScalarLike,
    loss: Margin = sigmoid_loss,
    non_negative: bool = True,
) -> Scalar:
    """Estimates `pn_risk` with no negatives (du Plessis et al. 2015; Kiryo et al. 2017).

    The negatives' part of the risk is that of U less that of the positives in it. A flexible
    model can drive this estimate below zero, by memorising P.

    Args:
        logits_p: Of the labeled positives.
        logits_u: Of the unlabeled examples.
        prior: The share of positives among the unlabeled examples.
        loss: Maps margins to losses.
        non_negative: False gives the unbiased risk, uPU. True gives nnPU: where the negatives'
            part is below zero it counts as zero, and the gradient is that of minus this part
            alone, so that descent undoes the overfitting (Kiryo et al., Algorithm 1).

    Example:
        >>> print(f"{pu_risk(jnp.zeros(2), jnp.zeros(3), prior=0.3):.2f}")
        0.50
    """
    logits_p, logits_u = widen(logits_p), widen(logits_u)
    positive = prior * loss(logits_p).mean()
    negative = loss(-logits_u).mean() - prior * loss(-logits_p).mean()
    if not non_negative:
        return positive + negative
    corrected = jax.lax.stop_gradient(positive) + (jax.lax.stop_gradient(negative) - negative)
    return jnp.where(negative >= 0, positive + negative, corrected)


def pnu_risk(
    logits_p: Float[Array, " positive"],
    logits_n: Float[Array, " negative"],
    logits_u: Float[Array, " unlabeled"],
    prior: ScalarLike,
    eta: ScalarLike,
    loss: Margin = sigmoid_loss,
    non_negative: bool = True,
) -> Scalar:
    """Blends the PN risk with the PU risk (η > 0) or the NU risk (η < 0) (Sakai et al. 2017).

    `eta` runs from -1 to 1, and 0 ignores the unlabeled examples.
    """
    pu = pu_risk(logits_p, logits_u, prior, loss, non_negative)
    nu = pu_risk(-logits_n, -logits_u, 1 - prior, loss, non_negative)
    supervised = pn_risk(logits_p, logits_n, prior, loss)
    return (1 - jnp.abs(eta)) * supervised + jnp.abs(eta) * jnp.where(widen(eta) >= 0, pu, nu)
