"""The share of positives among unlabeled examples, by best-bin estimation (Garg et al. 2021).

Any region holds at least `prior` times as large a share of U as of P, with equality where it
holds no negatives. So the smallest ratio of the two shares estimates the prior. It is too high
if every region holds negatives, and then no method can tell the prior.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar, ScalarLike


def prior_from_tails(
    tail_p: Float[Array, " thresholds"],
    tail_u: Float[Array, " thresholds"],
    num_positive: ScalarLike,
    num_unlabeled: ScalarLike,
) -> Scalar:
    """The estimate, given the shares of P and of U that score above each threshold."""
    # A thin tail's ratio is noise, so choose by an upper bound that holds with probability 0.9.
    slack = sum(jnp.sqrt(jnp.log(40.0) / (2 * n)) for n in (num_positive, num_unlabeled))
    best = jnp.argmin((tail_u + slack) / tail_p)
    return jnp.minimum(tail_u[best] / tail_p[best], 1)


def class_prior(
    scores_p: Float[Array, " positive"], scores_u: Float[Array, " unlabeled"]
) -> Scalar:
    """Estimates the prior from the scores of a classifier that tells P from U.

    The classifier must not have been trained on these examples.

    Example:
        >>> unlabeled = jnp.concatenate([jnp.ones(300), jnp.zeros(700)])
        >>> print(f"{class_prior(jnp.ones(100), unlabeled):.2f}")
        0.30
    """
    tail_p, tail_u = (
        1 - jnp.searchsorted(jnp.sort(scores), scores_p) / len(scores)
        for scores in (scores_p, scores_u)
    )
    return prior_from_tails(tail_p, tail_u, len(scores_p), len(scores_u))
