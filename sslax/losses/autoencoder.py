"""Reconstruction error, and penalties that make a code sparse."""

import chex
import jax.numpy as jnp
from jax.scipy.special import xlog1py, xlogy
from jaxtyping import Array, Float, Scalar, ScalarLike

from sslax.precision import widen

Examples = Float[Array, "batch ..."]


def sum_features(values: Examples) -> Float[Array, " batch"]:
    return widen(values).sum(range(1, values.ndim))


def reconstruction_errors(reconstruction: Examples, x: Examples) -> Float[Array, " batch"]:
    """Each example's squared error, summed over features."""
    chex.assert_equal_shape([reconstruction, x])
    return sum_features(jnp.square(widen(reconstruction) - widen(x)))


def reconstruction_loss(reconstruction: Examples, x: Examples) -> Scalar:
    """The squared error, summed over features and averaged over the batch.

    Example:
        >>> print(reconstruction_loss(jnp.zeros((5, 3)), jnp.full((5, 3), 2.0)))
        12.0
    """
    return reconstruction_errors(reconstruction, x).mean()


def kl_sparsity(activations: Float[Array, "batch units"], rho: ScalarLike) -> Scalar:
    """Σ_j KL(ρ ‖ ρ̂_j) between Bernoullis, where ρ̂_j is unit j's mean over the batch (Ng 2011).

    Args:
        activations: Between 0 and 1, as from a sigmoid.
        rho: The mean activation to aim for.
    """
    chex.assert_rank(activations, 2)
    # A unit that is dead or saturated over a whole batch would make the loss infinite.
    mean = jnp.clip(widen(activations).mean(0), 1e-7, 1 - 1e-7)
    rho = widen(rho)
    on = xlogy(rho, rho) - rho * jnp.log(mean)
    off = xlog1py(1 - rho, -rho) - (1 - rho) * jnp.log1p(-mean)
    return (on + off).sum()


def l1_sparsity(activations: Examples) -> Scalar:
    """The code's L1 norm, averaged over the batch."""
    return sum_features(jnp.abs(activations)).mean()
