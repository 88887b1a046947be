"""Autoencoders: plain, sparse and denoising."""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import jax
import msgspec
from jaxtyping import Array, PRNGKeyArray

from sslax.augment.noise import gaussian_noise, masking_noise
from sslax.losses.autoencoder import (
    kl_sparsity,
    l1_sparsity,
    reconstruction_errors,
    reconstruction_loss,
)
from sslax.methods.base import Batch, Method, Metrics, Rows, State
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Network, Parts
from sslax.schema import Choice, Count, Fraction, NonNegative


class Layer(NamedTuple):
    """An encoder and a decoder, with the function applied to the output of each."""

    encoder: Network
    decoder: Network
    activation: Callable[[Array], Array]
    output: Callable[[Array], Array]

    def encode(self, state: State, x: Array) -> Array:
        return self.activation(self.encoder.evaluate(state, x))

    def decode(self, state: State, code: Array) -> Array:
        return self.output(self.decoder.evaluate(state, code))


class Criterion(Choice, frozen=True):
    """How a layer learns to reconstruct its input."""

    batch_size: Count = 128
    sparsity: Literal["none", "kl", "l1"] = "none"
    sparsity_weight: NonNegative = 1.0
    rho: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.1
    weight_penalty: NonNegative = 0.0
    dropout: Fraction = 0.0
    noise: NonNegative = 0.0

    def layer(self, encoder: Network, decoder: Network, bounded: bool) -> Layer:
        """Sigmoid units, or for L1 ReLU units and a softplus output. Unbounded data is linear."""
        l1 = self.sparsity == "l1"
        output = (jax.nn.softplus if l1 else jax.nn.sigmoid) if bounded else lambda x: x
        return Layer(encoder, decoder, jax.nn.relu if l1 else jax.nn.sigmoid, output)

    def update(self, layer: Layer, parts: Parts, below: Callable[[State, Array], Array]) -> Update:
        """Trains `layer` on what `below` makes of the data."""

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            keys = jax.random.split(key, 5)
            x = seen = below(state, parts.augment(keys[0], batch["all"]["x"]))
            if (
                self.dropout
            ):  # Rescaled, so that a clean input is no brighter than those in training.
                seen = masking_noise(keys[1], seen, self.dropout) / (1 - self.dropout)
            seen = gaussian_noise(keys[2], seen, self.noise) if self.noise else seen
            code, encoder_buffers = layer.encoder.train(state, seen, keys[3])
            code = layer.activation(code)
            output, decoder_buffers = layer.decoder.train(state, code, keys[4])
            total = error = reconstruction_loss(layer.output(output), x)
            if self.sparsity != "none":
                penalty = (
                    kl_sparsity(code, self.rho) if self.sparsity == "kl" else l1_sparsity(code)
                )
                total += self.sparsity_weight * penalty
            if self.weight_penalty:
                leaves = jax.tree.leaves([state.params[network.name] for network in layer[:2]])
                total += self.weight_penalty * sum((w**2).sum() for w in leaves if w.ndim > 1)
            return total, (encoder_buffers | decoder_buffers, {"reconstruction_loss": error})

        return Update(loss, (layer.encoder.name, layer.decoder.name))


def coding_outputs(parts: Parts, layers: list[Layer]) -> dict[str, Callable]:
    """The outputs of layers that each encode the code of the one before."""

    def encode(state: State, x: Array) -> Array:
        x = parts.to_unit(x)
        for layer in layers:
            x = layer.encode(state, x)
        return x

    def decode(state: State, code: Array) -> Array:
        for layer in reversed(layers):
            code = layer.decode(state, code)
        return parts.from_unit(code)

    def anomaly(state: State, x: Array) -> Array:
        errors = reconstruction_errors(decode(state, encode(state, x)), x)
        return errors / 4 if parts.images else errors  # In the units of the loss.

    return {"encode": encode, "decode": decode, "anomaly": anomaly}


class Autoencoder(Criterion, frozen=True, tag="autoencoder"):
    latent: Count = 196

    def build(self, parts: Parts) -> Method:
        networks = parts.network("encoder", self.latent), parts.decoder("decoder", self.latent)
        layer = self.layer(*networks, bounded=parts.images)
        outputs = coding_outputs(parts, [layer])

        def score(state: State, rows: Rows) -> Metrics:
            return {
                "reconstruction": outputs["anomaly"](state, rows["x"]),
                "activation": outputs["encode"](state, rows["x"]).mean(1),
            }

        update = self.update(layer, parts, lambda state, x: parts.to_unit(x))
        init, stages = descend(parts, networks, [Phase([update])])
        return Method(init, stages, {"all": self.batch_size}, outputs, score)
