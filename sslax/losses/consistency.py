"""Losses between a prediction and a distribution, or on a prediction alone."""

from typing import Literal

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from sslax.precision import widen

Logits = Float[Array, "*batch classes"]
Probs = Float[Array, "*batch classes"]


def cross_entropies(logits: Logits, targets: Probs) -> Float[Array, "*batch"]:
    """Each example's cross-entropy of `softmax(logits)` against soft targets."""
    chex.assert_equal_shape([logits, targets])
    return -(widen(targets) * _log_softmax(logits)).sum(-1)


def cross_entropy(logits: Logits, targets: Probs) -> Scalar:
    return cross_entropies(logits, targets).mean()


def divergences(logits: Logits, targets: Probs) -> Float[Array, "*batch"]:
    """Each example's KL(targets ‖ softmax(logits))."""
    return cross_entropies(logits, targets) - jax.scipy.special.entr(targets).sum(-1)


def consistency_loss(
    logits: Logits, targets: Probs, distance: Literal["squared", "kl"] = "squared"
) -> Scalar:
    """How far a prediction is from the one made for another view of the same input.

    Args:
        logits: The prediction to move.
        targets: Probabilities from the other view. No gradient flows into them.
        distance: "squared" averages over examples and classes (Laine and Aila 2017).
            "kl" averages KL(targets ‖ softmax(logits)) over examples (Miyato et al. 2018).

    Example:
        >>> print(consistency_loss(jnp.zeros((1, 2)), jnp.array([[1.0, 0.0]])))
        0.25
    """
    chex.assert_equal_shape([logits, targets])
    targets = jax.lax.stop_gradient(widen(targets))
    if distance == "squared":
        return jnp.square(jax.nn.softmax(widen(logits)) - targets).mean()
    if distance == "kl":
        return divergences(logits, targets).mean()
    raise ValueError(f'distance must be "squared" or "kl", not {distance!r}.')


def entropy_loss(logits: Logits) -> Scalar:
    """The mean entropy of the predictions, in nats (Grandvalet and Bengio 2005).

    Example:
        >>> print(f"{entropy_loss(jnp.zeros((3, 2))):.3f}")
        0.693
    """
    return cross_entropy(logits, jax.nn.softmax(widen(logits)))


def _log_softmax(logits: Logits) -> Array:
    # The floor keeps 0 · log 0 at 0 for a class that is masked with -inf.
    logs = jax.nn.log_softmax(widen(logits))
    return jnp.maximum(logs, jnp.finfo(logs.dtype).min)
