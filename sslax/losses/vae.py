"""The variational bound (Kingma and Welling 2014), and its use with labels (Kingma et al. 2014).

The posterior is a diagonal Gaussian, and the prior is the standard normal.
"""

import math
from collections.abc import Callable
from typing import Literal

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar, ScalarLike

from sslax.augment import hashing
from sslax.losses.autoencoder import Examples, sum_features
from sslax.losses.consistency import entropy_loss
from sslax.precision import widen

Likelihood = Literal["bernoulli", "gaussian"]
Codes = Float[Array, "batch latent"]
PerExample = Float[Array, " batch"]


def shift_and_scale(noise: Codes, mean: Codes, log_var: Codes) -> Codes:
    """Turns standard normal noise into a sample of the posterior."""
    return widen(mean) + jnp.exp(widen(log_var) / 2) * noise


def reparameterize(key: PRNGKeyArray, mean: Codes, log_var: Codes) -> Codes:
    """Samples the posterior, so that gradients reach its parameters."""
    return shift_and_scale(hashing.normal(key, mean.shape), mean, log_var)


def gaussian_kl(mean: Codes, log_var: Codes) -> PerExample:
    """KL(posterior ‖ prior), in closed form."""
    chex.assert_equal_shape([mean, log_var])
    log_var = widen(log_var)
    return sum_features(jnp.square(widen(mean)) + jnp.expm1(log_var) - log_var) / 2


def log_likelihood(
    logits: Examples, x: Examples, likelihood: Likelihood = "bernoulli", stddev: ArrayLike = 1.0
) -> PerExample:
    """log p(x | z), from the decoder's output: Bernoulli logits, or a Gaussian's means."""
    chex.assert_equal_shape([logits, x])
    logits, x = widen(logits), widen(x)
    if likelihood == "bernoulli":
        return sum_features(x * logits - jax.nn.softplus(logits))
    if likelihood == "gaussian":
        return sum_features(jax.scipy.stats.norm.logpdf(x, logits, stddev))
    raise ValueError(f'likelihood must be "bernoulli" or "gaussian", not {likelihood!r}.')


def vae_loss(
    logits: Examples,
    x: Examples,
    mean: Codes,
    log_var: Codes,
    beta: ScalarLike = 1.0,
    likelihood: Likelihood = "bernoulli",
    stddev: ArrayLike = 1.0,
) -> Scalar:
    """The negative evidence lower bound in nats, summed over features and averaged over the batch.

    Args:
        logits: The decoder's output for a sample from `reparameterize`.
        x: The data. Between 0 and 1, for the Bernoulli likelihood.
        mean: Of the posterior.
        log_var: The log of the posterior's variance.
        beta: The weight of the KL term (Higgins et al. 2017).
        likelihood: With "gaussian", `logits` are the means.
        stddev: Of the Gaussian likelihood.

    Example:
        >>> code = jnp.zeros((1, 2))
        >>> print(f"{vae_loss(jnp.zeros((1, 3)), jnp.ones((1, 3)), code, code) / jnp.log(2):.2f}")
        3.00
    """
    return (
        beta * gaussian_kl(mean, log_var) - log_likelihood(logits, x, likelihood, stddev)
    ).mean()


def importance_log_likelihood(
    key: PRNGKeyArray,
    log_likelihood_fn: Callable[[Codes], PerExample],
    mean: Codes,
    log_var: Codes,
    samples: int = 200,
) -> PerExample:
    """Estimates log p(x) from below, by importance sampling (Burda et al. 2016).

    Args:
        key: The source of the samples, which are taken one at a time to bound the memory.
        log_likelihood_fn: Maps a batch of codes to log p(x | z) for each example.
        mean: Of the posterior, which is the proposal.
        log_var: The log of its variance.
        samples: With 1 the expectation is the bound, and more approach log p(x).
    """

    def log_weight(key: PRNGKeyArray) -> PerExample:
        noise = jax.random.normal(key, mean.shape)
        z = shift_and_scale(noise, mean, log_var)
        return log_likelihood_fn(z) + sum_features(noise**2 + log_var - z**2) / 2

    log_weights = jax.lax.map(log_weight, jax.random.split(key, samples))
    return jax.nn.logsumexp(log_weights, 0) - math.log(samples)


def m2_unlabeled_loss(
    losses: Float[Array, "batch classes"], logits: Float[Array, "batch classes"]
) -> Scalar:
    """M2's negative bound on unlabeled examples (Kingma et al. 2014, eq. 7).

    Args:
        losses: The negative bound on log p(x, y), for every class y.
        logits: Of the classifier, q(y | x).
    """
    chex.assert_equal_shape([losses, logits])
    return (jax.nn.softmax(widen(logits)) * losses).sum(-1).mean() - entropy_loss(logits)
