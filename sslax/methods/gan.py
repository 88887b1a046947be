"""The generative adversarial network (Goodfellow et al. 2014)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from sslax.augment.noise import gaussian_noise
from sslax.losses.gan import Form, discriminator_loss, generator_loss
from sslax.methods.base import Batch, Method, State
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Parts
from sslax.methods.vae import standard_normal
from sslax.models.adapters import Tree
from sslax.schema import Choice, Count, NonNegative

Drawn = tuple[PRNGKeyArray, Array]


class GAN(Choice, frozen=True, tag="gan"):
    batch_size: Count = 128
    latent: Count = 64
    form: Form = "non_saturating"
    instance_noise: NonNegative = 0.0

    def build(self, parts: Parts) -> Method:
        generator = parts.decoder("generator", self.latent)
        discriminator = parts.network("discriminator", 1)
        bound = jnp.tanh if parts.images else lambda x: x

        def draw(key: PRNGKeyArray) -> Drawn:
            keys = jax.random.split(key, 5)
            return keys[1:], jax.random.normal(keys[0], (self.batch_size, self.latent))

        # Both updates make the same fakes, so the compiler runs the generator once.
        def fakes(state: State, drawn: Drawn) -> tuple[Array, Tree]:
            x, buffers = generator.train(state, drawn[1], drawn[0][0])
            return bound(x), buffers

        def discriminate(
            state: State, x: Array, key: PRNGKeyArray, groups: int
        ) -> tuple[Array, Tree]:
            """Noise on real and fake alike makes them overlap (Sønderby et al. 2017)."""
            x = gaussian_noise(key, x, self.instance_noise) if self.instance_noise else x
            return discriminator.train(state, x, key, groups)

        def judge(state: State, batch: Batch, drawn: Drawn) -> Result:
            _, augment_key, key, _ = drawn[0]
            pairs = jnp.stack(
                [parts.augment(augment_key, batch["all"]["x"]), fakes(state, drawn)[0]], 1
            )
            # Real and fake rows are separate BatchNorm groups.
            logits, buffers = discriminate(state, pairs.reshape(-1, *parts.shape), key, 2)
            loss = discriminator_loss(logits[0::2], logits[1::2], self.form)
            return loss, (buffers, {"discriminator_loss": loss})

        def forge(state: State, batch: Batch, drawn: Drawn) -> Result:
            x, buffers = fakes(state, drawn)
            loss = generator_loss(discriminate(state, x, drawn[0][3], 1)[0], self.form)
            return loss, (buffers, {"generator_loss": loss})

        def prior(state: State, keys: PRNGKeyArray) -> Array:
            return standard_normal(keys, self.latent)

        def decode(state: State, z: Array) -> Array:
            return bound(generator.evaluate(state, z))

        updates = [Update(judge, ("discriminator",)), Update(forge, ("generator",))]
        init, stages = descend(parts, [generator, discriminator], [Phase(updates)])
        outputs = {
            "prior": prior,
            "decode": decode,
            "sample": lambda s, keys: decode(s, prior(s, keys)),
        }
        return Method(init, stages, {"all": self.batch_size}, outputs, None, draw)
