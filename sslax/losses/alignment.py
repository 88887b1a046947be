"""Distribution alignment (Berthelot et al. 2020)."""

from jaxtyping import Array, Float

from sslax.losses.consistency import Probs
from sslax.precision import widen


def align_distribution(
    probs: Probs, marginal: Float[Array, " classes"], prior: Float[Array, " classes"]
) -> Probs:
    """Reweights guesses so that over time their classes follow the prior.

    Args:
        probs: Predictions on unlabeled examples, before any sharpening.
        marginal: A running mean of such predictions.
        prior: The classes' shares to aim for.

    Example:
        >>> half = jnp.array([0.5, 0.5])
        >>> print(f"{align_distribution(half, jnp.array([0.8, 0.2]), half)[0]:.2f}")
        0.20
    """
    ratio = (widen(prior) + 1e-6) / (widen(marginal) + 1e-6)
    weighted = widen(probs) * ratio.reshape((1,) * (probs.ndim - 1) + (-1,))
    return weighted / weighted.sum(-1, keepdims=True)
