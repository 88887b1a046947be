"""The variational autoencoder (Kingma and Welling 2014)."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from sslax.augment import hashing
from sslax.errors import InputError
from sslax.losses.vae import (
    Likelihood,
    gaussian_kl,
    importance_log_likelihood,
    log_likelihood,
    reparameterize,
    shift_and_scale,
    vae_loss,
)
from sslax.methods.base import Batch, Method, Metrics, Rows, State
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Network, Parts
from sslax.models.adapters import Tree
from sslax.schema import Choice, Count, NonNegative

# Without a floor, a constant feature would send a Gaussian's likelihood to infinity.
MIN_STDDEV = 0.01
ANOMALY_SAMPLES = 8


def standard_normal(keys: PRNGKeyArray, size: int) -> Array:
    """One vector for each key."""
    return jax.vmap(lambda key: jax.random.normal(key, (size,)))(keys)


class Variational(NamedTuple):
    """A VAE's networks and observation model, and what can be computed with them."""

    parts: Parts
    encoder: Network
    decoder: Network
    likelihood: Likelihood

    @property
    def params(self) -> Tree:
        """The Gaussian likelihood's one learned scale."""
        return {"log_stddev": np.float32(-1)}

    def observe(self, key: PRNGKeyArray, x: Array) -> Array:
        """What the model explains. Under a Bernoulli, each grey level is a coin's bias."""
        x = self.parts.to_unit(x)
        if self.likelihood == "gaussian":
            return x
        return (hashing.uniform(key, x.shape) < x).astype(x.dtype)

    def posterior(self, state: State, observed: Array) -> list[Array]:
        return jnp.split(self.encoder.evaluate(state, observed), 2, axis=1)

    def explain(self, state: State, observed: Array, z: Array) -> Array:
        """log p(x | z)."""
        logits = self.decoder.evaluate(state, z)
        return log_likelihood(logits, observed, self.likelihood, _stddev(state.average))

    def update(self, beta: float) -> Update:
        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            keys = jax.random.split(key, 5)
            x = self.observe(keys[0], self.parts.augment(keys[1], batch["all"]["x"]))
            moments, encoder_buffers = self.encoder.train(state, x, keys[2])
            mean, log_var = jnp.split(moments, 2, axis=1)
            z = reparameterize(keys[3], mean, log_var)
            logits, decoder_buffers = self.decoder.train(state, z, keys[4])
            total = vae_loss(logits, x, mean, log_var, beta, self.likelihood, _stddev(state.params))
            metrics = {"kl": gaussian_kl(mean, log_var).mean()}
            return total, (encoder_buffers | decoder_buffers, metrics)

        return Update(loss, ("encoder", "decoder", "log_stddev"))

    def negative_bound(self, state: State, observed: Array, samples: int) -> Array:
        # Every row gets the same noise, so that its score does not depend on its place.
        mean, log_var = self.posterior(state, observed)
        noise = jax.random.normal(jax.random.key(0), (samples, 1, mean.shape[1]))
        fits = jax.lax.map(
            lambda each: self.explain(state, observed, shift_and_scale(each, mean, log_var)), noise
        )
        return gaussian_kl(mean, log_var) - fits.mean(0)

    def outputs(self) -> dict[str, Callable]:
        def decode(state: State, z: Array) -> Array:
            x = self.decoder.evaluate(state, z)
            return self.parts.from_unit(jax.nn.sigmoid(x) if self.likelihood == "bernoulli" else x)

        unit = self.parts.to_unit
        return {
            "encode": lambda state, x: self.posterior(state, unit(x))[0],
            "decode": decode,
            "sample": lambda state, keys: decode(
                state, standard_normal(keys, self.decoder.takes.shape[1])
            ),
            "anomaly": lambda state, x: self.negative_bound(state, unit(x), ANOMALY_SAMPLES),
        }

    def log_evidence(self, state: State, rows: Rows, samples: int) -> Array:
        observe_key, key = jax.random.split(jax.random.key(rows["index"][0]))
        x = self.observe(observe_key, rows["x"])
        mean, log_var = self.posterior(state, x)
        return importance_log_likelihood(
            key, lambda z: self.explain(state, x, z), mean, log_var, samples
        )


def _stddev(params: Tree) -> Array:
    return MIN_STDDEV + jnp.exp(params["log_stddev"])


class VariationalConfig(Choice, frozen=True):
    batch_size: Count = 128
    latent: Count = 40
    likelihood: Literal["auto", "bernoulli", "gaussian"] = "auto"
    beta: NonNegative = 1.0

    def variational(self, parts: Parts) -> Variational:
        if self.likelihood == "bernoulli" and not parts.images:
            raise InputError(
                'a Bernoulli likelihood needs images; use method.likelihood "gaussian"'
            )
        bernoulli = parts.images and self.likelihood != "gaussian"
        networks = parts.network("encoder", 2 * self.latent), parts.decoder("decoder", self.latent)
        return Variational(parts, *networks, "bernoulli" if bernoulli else "gaussian")


class VAE(VariationalConfig, frozen=True, tag="vae"):
    importance_samples: Count = 200

    def build(self, parts: Parts) -> Method:
        vae = self.variational(parts)

        def score(state: State, rows: Rows) -> Metrics:
            return {"negative_bound": -vae.log_evidence(state, rows, 1)}

        def final_score(state: State, rows: Rows) -> Metrics:
            return {"nll": -vae.log_evidence(state, rows, self.importance_samples)}

        phases = [Phase([vae.update(self.beta)])]
        init, stages = descend(parts, [vae.encoder, vae.decoder], phases, vae.params)
        streams = {"all": self.batch_size}
        return Method(init, stages, streams, vae.outputs(), score, final_score=final_score)
