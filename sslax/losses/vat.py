"""Virtual adversarial training (Miyato et al. 2018)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, Scalar, ScalarLike

from sslax.augment import hashing
from sslax.losses.autoencoder import Examples
from sslax.losses.consistency import Logits, cross_entropy, entropy_loss
from sslax.precision import widen


def vat_perturbation(
    key: PRNGKeyArray, logits_fn: Callable[[Array], Array], x: Examples, epsilon: ScalarLike = 6.0
) -> Examples:
    """The change of norm `epsilon` to each example that moves its prediction most, roughly.

    It takes one step of power iteration from a random direction. The paper's finite difference
    is lost to rounding in float32, so this uses the exact Hessian-vector product. No gradient
    flows through the result.
    """

    def divergence(moved: Array) -> Scalar:
        return cross_entropy(logits_fn(moved), fixed)

    x = jax.lax.stop_gradient(x)
    fixed = jax.lax.stop_gradient(jax.nn.softmax(widen(logits_fn(x))))
    _, product = jax.jvp(
        jax.grad(divergence), (x,), (hashing.normal(key, x.shape).astype(x.dtype),)
    )
    product, axes = widen(jax.lax.stop_gradient(product)), tuple(range(1, x.ndim))
    # By the largest entry first, so that the squares do not underflow.
    product /= jnp.maximum(jnp.abs(product).max(axes, keepdims=True), 1e-30)
    norm = jnp.sqrt(jnp.square(product).sum(axes, keepdims=True))
    return (epsilon * product / jnp.maximum(norm, 1e-6)).astype(x.dtype)


def vat_loss(perturbed_logits: Logits, logits: Logits) -> Scalar:
    """The mean KL(perturbed ‖ clean), as in FixMatch's code. No gradient reaches `logits`."""
    perturbed = jax.nn.softmax(widen(perturbed_logits))
    return cross_entropy(jax.lax.stop_gradient(logits), perturbed) - entropy_loss(perturbed_logits)
