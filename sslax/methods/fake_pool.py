"""A pool of past fakes, which keeps a discriminator from forgetting (Shrivastava et al. 2017)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from sslax.models.adapters import Tree


class Swaps(NamedTuple):
    """For each fake, its own slot of the pool, and whether it trades places with what is there."""

    slots: Int[Array, " batch"]
    wanted: Bool[Array, " batch"]


def empty(slots: int, batch_size: int, shape: tuple[int, ...]) -> Tree:
    return {
        "kept": jnp.zeros((slots, *shape)),
        "filled": jnp.zeros(slots, bool),
        "shown": jnp.zeros((batch_size, *shape)),
    }


def draw(key: PRNGKeyArray, slots: int, batch_size: int, chance: float) -> Swaps:
    slot_key, key = jax.random.split(key)
    chosen = jax.random.choice(slot_key, slots, (batch_size,), replace=False)
    return Swaps(chosen, jax.random.bernoulli(key, chance, (batch_size,)))


def swap(pool: Tree, fakes: Float[Array, "batch ..."], swaps: Swaps) -> Tree:
    """The next pool, whose "shown" is the discriminator's batch. An empty slot takes a copy."""
    old, filled = pool["kept"][swaps.slots], pool["filled"][swaps.slots]

    def choose(condition: Array, a: Array, b: Array) -> Array:
        return jnp.where(condition.reshape(-1, *[1] * (fakes.ndim - 1)), a, b)

    return {
        "kept": pool["kept"].at[swaps.slots].set(choose(swaps.wanted | ~filled, fakes, old)),
        "filled": pool["filled"].at[swaps.slots].set(True),
        "shown": choose(swaps.wanted & filled, old, fakes),
    }
