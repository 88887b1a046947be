"""Losses that make several views of the same rows agree."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, ScalarLike


def agreement_loss(outputs: Float[Array, "views *batch classes"]) -> Float[Array, "*batch"]:
    """Returns each row's squared distance between views, summed over all pairs of views.

    Args:
        outputs: Each view's logits or probabilities. Gradients flow to every view.

    Example:
        >>> print(agreement_loss(jnp.array([[1.0, 0.0], [0.0, 2.0]])))
        5.0
    """
    # The sum over pairs equals this sum over views, which is linear in their number.
    deviations = outputs - jnp.mean(outputs, axis=0, keepdims=True)
    return len(outputs) * jnp.sum(deviations**2, axis=(0, -1))


def co_regularized_loss(
    logits: Float[Array, "views rows classes"],
    labels: Int[Array, " rows"],
    c: ScalarLike | Float[Array, " rows"],
    c_u: ScalarLike | Float[Array, " rows"],
) -> Float[Array, ""]:
    """Returns c Σ cross-entropy over views and labeled rows + c_u Σ disagreement over the rest.

    This is co-training as one objective (Sindhwani, Niyogi and Belkin 2005). Disagreement is
    measured between logits, which keeps the loss convex in them.

    Args:
        logits: Each view's logits.
        labels: Class indices, with -1 for an unlabeled row.
        c: The weight of a labeled row.
        c_u: The weight of an unlabeled row.

    Example:
        >>> logits = jnp.array([[[0.0, 0.0], [1.0, 0.0]], [[0.0, 0.0], [0.0, 0.0]]])
        >>> print(f"{co_regularized_loss(logits, jnp.array([0, -1]), c=1.0, c_u=1.0):.3f}")
        2.386
    """
    chex.assert_rank(logits, 3)
    chex.assert_shape(labels, logits.shape[1:2])
    targets = jax.nn.one_hot(labels, logits.shape[-1], dtype=logits.dtype)
    cross_entropy = -jnp.sum(targets[None] * jax.nn.log_softmax(logits), axis=(0, -1))
    return jnp.sum(jnp.where(labels >= 0, c * cross_entropy, c_u * agreement_loss(logits)))
