"""Batches as a pure function of the seed and the step."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Scalar, UInt32

from sslax.augment.hashing import scramble

ROUNDS = 32
MAX_DRAWS = 2**32


def batch_positions(
    seed: UInt32[Array, ""], step: Scalar, batch_size: int, pool_size: int
) -> Int[Array, " batch_size"]:
    """The places in a pool that one step reads. Each epoch visits every place once.

    An epoch's order is a swap-or-not shuffle (Hoang, Morris and Rogaway 2012), which computes
    any one entry of a permutation directly. So there is no sort and no iterator to save.
    """
    drawn = step.astype(jnp.uint32) * batch_size + jnp.arange(batch_size, dtype=jnp.uint32)
    epoch, place = jnp.divmod(drawn, np.uint32(pool_size))

    def swap_or_not(place: Array, round_: Array) -> tuple[Array, None]:
        salt = scramble(scramble(seed ^ scramble(epoch)) + round_)
        partner = (salt % pool_size + pool_size - place) % pool_size
        return jnp.where(scramble(salt ^ jnp.maximum(place, partner)) >> 31, partner, place), None

    place, _ = jax.lax.scan(swap_or_not, place, jnp.arange(ROUNDS, dtype=jnp.uint32))
    return place.astype(jnp.int32)
