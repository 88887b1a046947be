"""MixMatch (Berthelot et al. 2019), as its reference code runs it."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from sslax.losses.consistency import consistency_loss, cross_entropy
from sslax.losses.mixmatch import Mixing, Pairing, draw_pairing, mix_pairs
from sslax.losses.targets import sharpen
from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import classifier
from sslax.methods.descent import Result
from sslax.methods.guessing import Guessing
from sslax.methods.parts import Parts
from sslax.schema import Count, Natural, NonNegative, Positive

Drawn = tuple[PRNGKeyArray, Pairing]


class MixMatch(Guessing, frozen=True, tag="mixmatch"):
    num_augmentations: Count = 2
    temperature: Positive = 0.5
    alpha: Positive = 0.75
    lambda_u: NonNegative = 75.0
    ramp_steps: Natural = 16_384
    mixing: Mixing = "all"

    def build(self, parts: Parts) -> Method:
        network = parts.network("model", parts.num_classes)
        size, views = self.batch_size, self.num_augmentations

        def draw(key: PRNGKeyArray) -> Drawn:
            keys = jax.random.split(key, 4)
            return keys[1:], draw_pairing(keys[0], size, views * size, self.alpha, self.mixing)

        def loss(state: State, batch: Batch, drawn: Drawn) -> Result:
            (augment_key, guess_key, key), pairing = drawn
            x, y, u = batch["labeled"]["x"], batch["labeled"]["y"], batch["unlabeled"]["x"]
            inputs = parts.augment(augment_key, jnp.concatenate([x, u.repeat(views, axis=0)]))

            # An image's views are adjacent, so each BatchNorm group is one augmentation of the
            # batch. Guessing leaves the running statistics alone.
            logits, _ = network.train(jax.lax.stop_gradient(state), inputs[size:], guess_key, views)
            guess = jax.nn.softmax(logits).reshape(size, views, -1).mean(1)
            guess, memory = self.aligned(state, guess, y)
            guess = sharpen(guess, self.temperature)
            labels = jax.nn.one_hot(y, parts.num_classes)
            targets = mix_pairs(pairing, jnp.concatenate([labels, guess.repeat(views, axis=0)]))

            # Each group gets its share of labeled rows, as in the reference's interleaved passes.
            logits, buffers = network.train(state, mix_pairs(pairing, inputs), key, views + 1)
            loss_x = cross_entropy(logits[:size], targets[:size])
            loss_u = consistency_loss(logits[size:], targets[size:])
            ramp = jnp.minimum(state.step / self.ramp_steps, 1) if self.ramp_steps else 1
            metrics = {"labeled_loss": loss_x, "unlabeled_loss": loss_u}
            return loss_x + self.lambda_u * ramp * loss_u, (buffers | memory, metrics)

        streams = {"labeled": size, "unlabeled": size}
        return classifier(network, parts, streams, loss, self.alignment_buffers(parts))._replace(
            draw=draw
        )
