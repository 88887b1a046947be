"""The objective of the semi-supervised support vector machine."""

from typing import Literal

import chex
import jax
import jax.numpy as jnp
from jax.experimental.sparse import BCOO
from jaxtyping import Array, Float, Real, ScalarLike


def hinge_loss(margins: Float[Array, "*batch"], squared: bool = False) -> Float[Array, "*batch"]:
    """Returns max(0, 1 - margin), or its square.

    Example:
        >>> hinge_loss(jnp.array([-1.0, 0.5, 2.0])).tolist()
        [2.0, 0.5, 0.0]
    """
    violation = jax.nn.relu(1 - margins)
    return violation**2 if squared else violation


def smooth_hat_loss(scores: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """Returns exp(-3 score²), a hat without corners (Chapelle and Zien 2005)."""
    return jnp.exp(-3 * scores**2)


def s3vm_objective(
    w: Float[Array, " features"],
    b: ScalarLike,
    x_l: Float[Array, "labeled features"] | BCOO,
    y_l: Real[Array, " labeled"],
    x_u: Float[Array, "unlabeled features"] | BCOO,
    c: ScalarLike,
    c_u: ScalarLike,
    *,
    unlabeled_loss: Literal["hat", "smooth"] = "hat",
    squared: bool = False,
) -> Float[Array, ""]:
    """Returns ½‖w‖² + c Σ hinge(y f(x_l)) + c_u Σ hat(f(x_u)), for f(x) = x·w + b.

    The hat, max(0, 1 - |f|), is the hinge of whichever label suits a row best, so it pushes the
    boundary out of dense regions (Joachims 1999).

    Args:
        w: The weights.
        b: The bias.
        x_l: Labeled rows.
        y_l: Their labels, ±1.
        x_u: Unlabeled rows.
        c: The weight of each labeled row.
        c_u: The weight of each unlabeled row.
        unlabeled_loss: "smooth" replaces the hat with `smooth_hat_loss`.
        squared: Whether to square the hinge and the hat, as the solvers do.

    Example:
        >>> x_l, y_l = jnp.array([[2.0], [-0.5]]), jnp.array([1, -1])
        >>> x_u = jnp.array([[0.25], [-3.0]])
        >>> print(s3vm_objective(jnp.ones(1), 0.0, x_l, y_l, x_u, c=1.0, c_u=2.0))
        2.5
    """
    w, y_l = jnp.asarray(w), jnp.asarray(y_l)
    x_l, x_u = (x if hasattr(x, "ndim") else jnp.asarray(x) for x in (x_l, x_u))
    chex.assert_rank([w, x_l, y_l, x_u], [1, 2, 1, 2])
    chex.assert_equal_shape_prefix([x_l, y_l], 1)
    scores_u = x_u @ w + b
    if unlabeled_loss == "hat":
        unlabeled = hinge_loss(jnp.abs(scores_u), squared)
    elif unlabeled_loss == "smooth":
        unlabeled = smooth_hat_loss(scores_u)
    else:
        raise ValueError(f"unlabeled_loss is {unlabeled_loss!r}; use 'hat' or 'smooth'.")
    labeled = hinge_loss(y_l * (x_l @ w + b), squared)
    return 0.5 * jnp.sum(w**2) + c * labeled.sum() + c_u * unlabeled.sum()
