"""Semantic image synthesis (Dong et al. 2017): editing an image to fit a caption.

The mask is whatever the edits change.
"""

from typing import Annotated

import jax
import jax.numpy as jnp
import msgspec
from jaxtyping import Array, PRNGKeyArray

from sslax.errors import InputError
from sslax.losses.gan import Form, generator_loss
from sslax.losses.masks import blend, variation_mask
from sslax.losses.text import ranking_loss, text_discriminator_loss, unit_length
from sslax.losses.vae import gaussian_kl, reparameterize
from sslax.methods.base import Batch, Method, Metrics, Rows, State
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Parts, one
from sslax.methods.segmentation import Masking, coverage, mask_scores
from sslax.models.adapters import Tree
from sslax.models.edges import follow_edges
from sslax.models.mlp import MLP
from sslax.models.text import TextEncoder
from sslax.schema import Count, NonNegative

PROBES = 8


def remember(probes: Array, text: Array) -> Array:
    """The latest distinct codes. The first code takes every place, which starts as zeros."""
    probes = jnp.where(probes.any(), probes, text[None])
    new = jnp.abs(probes - text[None]).max(1).min() > 0.05
    return jnp.where(new, jnp.concatenate([text[None], probes[:-1]]), probes)


class TextSynthesis(Masking, frozen=True, tag="text_synthesis"):
    batch_size: Annotated[int, msgspec.Meta(ge=2, lt=2**31)] = 16
    embedding: Count = 32
    latent: Count = 16
    ranking_share: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.1
    margin: NonNegative = 0.2
    form: Form = "non_saturating"
    kl_weight: NonNegative = 0.01
    sparsity_weight: NonNegative = 0.2

    def build(self, parts: Parts) -> Method:
        generator = parts.translator(
            "generator", parts.shape[-1] + 1, normalize=True, code=self.latent
        )
        if not parts.words:
            raise InputError(
                "text_synthesis needs captions: put captions.csv in the image folder, name a file "
                "in data.captions, or give an .npz file captions_train"
            )
        # Its first output judges the image alone, and the others are the image's embedding.
        critic = parts.critic("discriminator", 1 + self.embedding)
        size, moments = self.embedding, 2 * self.latent
        tokens = one(1, dtype=jnp.uint16)
        reader = parts.wrap("text_encoder", TextEncoder(size, parts.words), tokens, (size,))
        conditioner = parts.wrap("conditioner", MLP(moments, ()), one(size), (moments,))

        def pairs(batch: Batch, keys: PRNGKeyArray) -> tuple[Array, Array]:
            """Augmented images, with one of each one's captions."""
            x, captions = batch["all"]["x"], batch["all"]["captions"]
            chosen = jax.random.randint(keys[0], (len(x), 1, 1), 0, captions.shape[1])
            return parts.augment(keys[1], x), jnp.take_along_axis(captions, chosen, 1)[:, 0]

        def embed(state: State, captions: Array) -> Array:
            return unit_length(reader.evaluate(state, captions)) * self.embedding**0.5

        def look(state: State, x: Array, key: PRNGKeyArray, groups: int = 1) -> tuple[Array, Tree]:
            patches, buffers = critic.train(state, x, key, groups)
            return patches.mean((1, 2)), buffers

        def verdict(seen: Array, text: Array) -> Array:
            """A projection discriminator's logit (Miyato and Koyama 2018)."""
            return seen[:, 0] + (seen[:, 1:] * text).sum(1) / self.embedding**0.5

        def paint(
            state: State, x: Array, code: Array, key: PRNGKeyArray | None
        ) -> tuple[Array, Array, Tree]:
            output, buffers = generator.run(state, (x, code), key)
            # On the logits, which keeps the gate hard enough to paint right up to an edge.
            gate = jax.nn.sigmoid(follow_edges(output[..., 0], x, self.edge_rounds))
            return blend(gate, jnp.tanh(output[..., 1:]), x), gate, buffers

        def rank(state: State, batch: Batch, keys: PRNGKeyArray) -> Result:
            x, captions = pairs(batch, keys)
            (seen, kept), (text, buffers) = (
                look(state, x, keys[2]),
                reader.train(state, captions, keys[2]),
            )
            return ranking_loss(seen[:, 1:], text, self.margin), (kept | buffers, {})

        def relevant(text: Array) -> Array:
            """Half of the images keep their own caption, and half take another's."""
            own = jnp.arange(len(text))[:, None] % 2 == 0
            return jnp.where(own, text, jnp.roll(text, -1, 0))

        def forge(state: State, batch: Batch, keys: PRNGKeyArray) -> Result:
            x, captions = pairs(batch, keys)
            text = embed(state, captions)
            moments, kept = conditioner.train(state, relevant(text), keys[2])
            mean, log_var = jnp.split(moments, 2, 1)
            fake, gate, buffers = paint(state, x, reparameterize(keys[3], mean, log_var), keys[2])
            adversarial = generator_loss(
                verdict(look(state, fake, keys[2])[0], relevant(text)), self.form
            )
            kl = gaussian_kl(mean, log_var).mean() / self.latent
            progress = (state.step / parts.steps - self.ranking_share) / (1 - self.ranking_share)
            loss = adversarial + self.kl_weight * kl + self.penalty(gate, progress.clip(0))
            buffers |= kept | {"fakes": fake, "probes": remember(state.buffers["probes"], text[0])}
            metrics = {"generator_loss": adversarial, "kl": kl, "coverage": coverage(gate).mean()}
            return loss, (buffers, metrics)

        def judge(state: State, batch: Batch, keys: PRNGKeyArray) -> Result:
            x, captions = pairs(batch, keys)
            text = embed(state, captions)
            both = jnp.stack([x, state.buffers["fakes"]], 1).reshape(-1, *parts.shape)
            seen, buffers = look(state, both, keys[2], 2)
            loss = text_discriminator_loss(
                verdict(seen[0::2], text),
                verdict(seen[0::2], jnp.roll(text, 1, 0)),
                verdict(seen[1::2], relevant(text)),
                self.form,
            )
            return loss, (buffers, {"discriminator_loss": loss})

        def edit_to(state: State, x: Array, text: Array) -> Array:
            """Without noise: the code is its distribution's mean."""
            return paint(state, x, conditioner.evaluate(state, text)[:, : self.latent], None)[0]

        def edit(state: State, inputs: tuple[Array, Array]) -> Array:
            return edit_to(state, inputs[0], embed(state, inputs[1]))

        def mask(state: State, inputs: tuple[Array, Array]) -> Array:
            """Edits each image to the captions that training saw last."""
            x = inputs[0]
            probes = [jnp.tile(text, (x.shape[0], 1)) for text in state.buffers["probes"]]
            return variation_mask(jnp.stack([edit_to(state, x, text) for text in probes]))

        def score(state: State, rows: Rows) -> Metrics:
            return mask_scores(mask(state, (rows["x"], rows["y"])), rows)

        adversaries = [
            Update(forge, ("generator", "conditioner")),
            Update(judge, ("discriminator",)),
        ]
        init, stages = descend(
            parts,
            [generator, critic, reader, conditioner],
            [
                Phase(
                    [Update(rank, ("text_encoder", "discriminator"))], self.ranking_share, "ranking"
                ),
                Phase(adversaries, 1 - self.ranking_share, "editing"),
            ],
            buffers={
                "fakes": jnp.zeros((self.batch_size, *parts.shape)),
                "probes": jnp.zeros((PROBES, self.embedding)),
            },
        )
        return Method(
            init,
            stages,
            {"all": self.batch_size},
            {"edit": edit, "mask": mask},
            score,
            lambda key: jax.random.split(key, 4),
            warning=self.collapse,
        )
