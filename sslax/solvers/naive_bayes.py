"""Multinomial naive Bayes."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, ScalarLike

from sslax.solvers.features import Linear, Matrix


def naive_bayes(
    x: Matrix,
    labels: Int[Array, " rows"],
    num_classes: int,
    alpha: ScalarLike = 1.0,
    *,
    balanced: bool = False,
) -> Linear:
    """Fits multinomial naive Bayes to the rows whose label is not -1.

    Args:
        x: Counts, dense or sparse.
        labels: Class indices, with -1 for a row to leave out.
        num_classes: How many classes there are.
        alpha: The count added to every feature in every class.
        balanced: Whether to scale the classes' counts to one total before adding `alpha` (Frank
            and Bouckaert 2006). Otherwise smoothing flattens a small class more than a large
            one, and common features all become evidence for the large one.

    Returns:
        The model whose outputs are the classes' logits.

    Example:
        >>> model = naive_bayes(jnp.array([[2.0, 0.0], [0.0, 2.0]]), jnp.array([0, 1]), 2)
        >>> print(f"{jax.nn.softmax(model(jnp.array([[1.0, 0.0]])))[0, 0]:.2f}")
        0.75
    """
    members = jax.nn.one_hot(labels, num_classes, dtype=x.dtype)
    with jax.default_matmul_precision("highest"):
        counts = x.T @ members
    if balanced:
        totals = counts.sum(axis=0, keepdims=True)
        counts = counts / jnp.where(totals > 0, totals, 1) * totals.mean()
    counts = counts + alpha
    sizes = members.sum(axis=0)
    return Linear(jnp.log(counts / counts.sum(axis=0, keepdims=True)), jnp.log(sizes / sizes.sum()))
