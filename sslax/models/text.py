"""A network from captions to codes."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Integer


class TextEncoder(nn.Module):
    """Embeds each word, reads every run of three, and keeps each feature's largest value.

    Attributes:
        outputs: The length of a code.
        words: The size of the vocabulary. Words are numbered from 1, and 0 pads a caption.
        width: Features of a word.
    """

    outputs: int
    words: int
    width: int = 64

    @nn.compact
    def __call__(self, tokens: Integer[Array, "batch length"]) -> Float[Array, "batch outputs"]:
        present = (tokens > 0)[..., None]
        embed = nn.Embed(self.words + 1, self.width, embedding_init=nn.initializers.normal(1.0))
        x = jnp.pad(jnp.where(present, embed(tokens), 0), [(0, 0), (1, 1), (0, 0)])
        x = nn.Dense(2 * self.width)(jnp.concatenate([x[:, :-2], x[:, 1:-1], x[:, 2:]], 2))
        return nn.Dense(self.outputs)(jnp.where(present, nn.relu(x), 0).max(1))
