"""CycleGAN (Zhu et al. 2017) with attention (Mejjati et al. 2018; Chen et al. 2018).

Each domain has a generator that translates out of it, an attention network that says where, and
a discriminator for its images. The attention is the segmentation.
"""

import functools
from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
from jaxtyping import Array, PRNGKeyArray

from sslax.errors import InputError
from sslax.losses.gan import Form, discriminator_loss, generator_loss
from sslax.losses.masks import blend, cycle_loss
from sslax.methods import fake_pool
from sslax.methods.base import Batch, Method, Metrics, Rows, State
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Parts
from sslax.methods.segmentation import Masking, coverage, mask_scores
from sslax.models.adapters import Tree
from sslax.models.edges import follow_edges
from sslax.schema import Count, Fraction, Natural, NonNegative

OTHER = {"a": "b", "b": "a"}


class Drawn(NamedTuple):
    """One domain's randomness for a step."""

    augment_key: PRNGKeyArray
    network_key: PRNGKeyArray
    swaps: fake_pool.Swaps


class CycleGAN(Masking, frozen=True, tag="cyclegan"):
    batch_size: Count = 4
    attention: bool = True
    form: Form = "non_saturating"
    cycle_weight: NonNegative = 4.0
    agreement_weight: NonNegative = 0.5
    softness_weight: NonNegative = 1.0
    pool_size: Natural = 50
    attention_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.85
    visible_above: Fraction = 0.1
    normalize: bool = False
    judge: Literal["image", "patches"] = "image"
    foreign_share: Fraction = 0.0

    def build(self, parts: Parts) -> Method:
        generators = {d: parts.translator(f"generator_{d}", parts.shape[-1]) for d in OTHER}
        if parts.num_classes != 2:
            raise InputError(
                f"CycleGAN needs images of two domains, but the data has {parts.num_classes} "
                "classes; give two folders, or choose one class with data.positive"
            )
        attenders = {
            d: parts.translator(f"attention_{d}", 1, smooth=True, normalize=True) for d in OTHER
        }
        # The same parameters, with normalisation until the attention freezes and without after.
        critics = {
            frozen: {
                d: parts.critic(f"discriminator_{d}", 1, self.normalize and not frozen)
                for d in OTHER
            }
            for frozen in (False, True)
        }
        slots = max(self.pool_size, self.batch_size)

        def draw(key: PRNGKeyArray) -> dict[str, Drawn]:
            chance = 0.5 if self.pool_size else 0.0
            return {
                d: Drawn(keys[0], keys[1], fake_pool.draw(keys[2], slots, self.batch_size, chance))
                for d, keys in zip(OTHER, jax.random.split(key, (2, 3)), strict=True)
            }

        def real(batch: Batch, drawn: dict[str, Drawn], d: str) -> Array:
            return parts.augment(drawn[d].augment_key, batch[f"domain_{d}"]["x"])

        def attend(state: State, d: str, x: Array, key: PRNGKeyArray | None) -> tuple[Array, Tree]:
            if not self.attention:
                return jnp.ones(x.shape[:3]), {}
            logits, buffers = attenders[d].run(state, x, key)
            return follow_edges(jax.nn.sigmoid(logits[..., 0]), x, self.edge_rounds), buffers

        def cross(
            state: State, d: str, x: Array, key: PRNGKeyArray | None, frozen: bool
        ) -> tuple[Array, Array, Tree]:
            """Translates out of domain `d`, and also returns the mask and new buffers."""
            mask, kept = attend(state, d, x, None if frozen else key)
            painted, buffers = generators[d].run(state, x, key)
            # The generator starts near the identity, and need not learn to copy.
            painted = jnp.tanh(painted + jnp.arctanh(0.95 * x.clip(-1, 1)))
            return blend(mask, painted, x), mask, kept | buffers

        def visible(x: Array, mask: Array, frozen: bool) -> Array:
            return jnp.where(mask[..., None] >= self.visible_above, x, 0) if frozen else x

        def verdicts(
            state: State, d: str, sets: list[Array], key: PRNGKeyArray, frozen: bool
        ) -> tuple[list[Array], Tree]:
            """The logits of domain `d`'s discriminator for each of several batches."""
            rows = jnp.stack(sets, 1).reshape(-1, *parts.shape)
            # A generator's textures keep step with its grid, which must not give them away.
            rows = jnp.roll(rows, jax.random.randint(key, (2,), -2, 2), (1, 2))
            logits, buffers = critics[frozen][d].train(state, rows, key, len(sets))
            logits = logits.mean((1, 2)) if self.judge == "image" else logits
            return [logits[group :: len(sets)] for group in range(len(sets))], buffers

        def forge(frozen: bool, state: State, batch: Batch, drawn: dict[str, Drawn]) -> Result:
            adversarial = cycle = prior = jnp.zeros(())
            buffers: Tree = {}
            metrics: Metrics = {}
            for d, other in OTHER.items():
                x, key = real(batch, drawn, d), drawn[d].network_key
                fake, mask, kept = cross(state, d, x, key, frozen)
                returned, mask_back, _ = cross(state, other, fake, key, frozen)
                shown = visible(fake, mask, frozen)
                (logits,), _ = verdicts(state, other, [shown], key, frozen)
                adversarial += generator_loss(logits, self.form)
                cycle += cycle_loss(x, returned)
                pool = fake_pool.swap(state.buffers[f"fakes_{other}"], shown, drawn[d].swaps)
                buffers |= kept | {f"fakes_{other}": pool}
                if self.attention:
                    metrics[f"coverage_{d}"] = coverage(mask).mean()
                if self.attention and not frozen:
                    prior += self.penalty(mask, state.step / parts.steps)
                    prior += self.agreement_weight * cycle_loss(mask, mask_back)
            metrics |= {"generator_loss": adversarial, "cycle_loss": cycle}
            return adversarial + self.cycle_weight * cycle + prior, (buffers, metrics)

        def judge(frozen: bool, state: State, batch: Batch, drawn: dict[str, Drawn]) -> Result:
            images = {d: real(batch, drawn, d) for d in OTHER}
            seen = {d: visible(x, attend(state, d, x, None)[0], frozen) for d, x in images.items()}
            loss = jnp.zeros(())
            buffers: Tree = {}
            for d, other in OTHER.items():
                # Real images of the other domain show the discriminator what sets the two apart.
                foreign = [seen[other]] if self.foreign_share else []
                sets = [seen[d], state.buffers[f"fakes_{d}"]["shown"], *foreign]
                (right, *refused), kept = verdicts(state, d, sets, drawn[d].network_key, frozen)
                weights = 1 - self.foreign_share, self.foreign_share
                for weight, logits in zip(weights, refused, strict=False):
                    loss += weight * discriminator_loss(right, logits, self.form)
                buffers |= kept
            return loss, (buffers, {"discriminator_loss": loss})

        def phase(name: str, share: float, frozen: bool) -> Phase:
            learning = self.attention and not frozen
            forgers = [*generators.values(), *(attenders.values() if learning else ())]
            updates = [
                Update(functools.partial(loss, frozen), tuple(network.name for network in moved))
                for loss, moved in [(forge, forgers), (judge, list(critics[frozen].values()))]
            ]
            return Phase(updates, share, name)

        def by_domain(part: int, state: State, inputs: tuple[Array, Array]) -> Array:
            """The translation or the mask, for images of the second domain where the label is 1."""
            x, y = inputs
            a, b = (cross(state, d, x, None, True)[:2][part] for d in OTHER)
            return jnp.where(y.reshape(-1, *[1] * (a.ndim - 1)) == 1, b, a)

        def score(state: State, rows: Rows) -> Metrics:
            return mask_scores(by_domain(1, state, (rows["x"], rows["y"])), rows)

        share = self.attention_share if self.attention else 1.0
        networks = [*generators.values(), *critics[False].values()]
        init, stages = descend(
            parts,
            [*networks, *attenders.values()] if self.attention else networks,
            [phase("joint", share, False), phase("frozen_attention", 1 - share, True)],
            buffers={
                f"fakes_{d}": fake_pool.empty(slots, self.batch_size, parts.shape) for d in OTHER
            },
        )
        streams = {f"domain_{d}": self.batch_size for d in OTHER}
        outputs = {"translate": functools.partial(by_domain, 0)}
        if not self.attention:
            return Method(init, stages, streams, outputs, None, draw)
        outputs["mask"] = functools.partial(by_domain, 1)
        return Method(init, stages, streams, outputs, score, draw, warning=self.collapse)
