"""RandAugment (Cubuk et al. 2020), in the forms that FixMatch and its successors use.

A batched `switch` would run all 14 operations on every image. Instead, a random permutation deals
the images out to the operations in equal shares, and each runs on its own share. Every image
still gets each operation with the same probability, independently in each round.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from sslax.augment import hashing
from sslax.augment import operations as ops
from sslax.augment.operations import Bytes

OPERATIONS = 14  # With the identity.

PolicyName = Literal["fixmatch", "usb"]


class Policy(NamedTuple):
    """How often operations apply, and their magnitudes as functions of a uniform number.

    Attributes:
        rounds: How many operations an image draws.
        odds: An operation that is drawn applies one time in so many.
        fill: The value of pixels that a geometric operation exposes.
        reach: The size of a geometric operation, from -1 to 1.
        translation: The longest translation, as a share of the side.
    """

    rounds: int
    odds: int
    fill: int
    factor: Callable[[Array], Array]
    bits: Callable[[Array], Array]
    threshold: Callable[[Array], Array]
    reach: Callable[[Array], Array]
    translation: float


def _level(uniform: Array) -> Array:
    return 1 + jnp.floor(9 * uniform)


POLICIES = {
    "fixmatch": Policy(
        rounds=2,
        odds=2,
        fill=128,
        factor=lambda u: 0.1 + 0.18 * _level(u),
        bits=lambda u: 4 - (4 * _level(u)) // 10,
        threshold=lambda u: 256 - (256 * _level(u)) // 10,
        reach=lambda u: jnp.sign(u - 0.5) * _level(jnp.abs(2 * u - 1)) / 10,
        translation=10 / 32,
    ),
    "usb": Policy(
        rounds=3,
        odds=1,
        fill=0,
        factor=lambda u: 0.05 + 0.9 * u,
        bits=lambda u: 4 + jnp.floor(4 * u),
        threshold=lambda u: 256 * u,
        reach=lambda u: 2 * u - 1,
        translation=0.3,
    ),
}


def apply_shares(shares: Array, uniform: Array, policy: Policy) -> Array:
    """Applies the 13 operations besides the identity, one to each entry of the first axis."""
    height, width = shares.shape[2:4]
    factor, reach = policy.factor(uniform), policy.reach(uniform)
    toned = [
        ops.autocontrast(shares[0]),
        ops.equalize(shares[1]),
        ops.posterize(shares[2], policy.bits(uniform[2])),
        ops.solarize(shares[3], policy.threshold(uniform[3])),
        ops.brightness(shares[4], factor[4]),
        ops.color(shares[5], factor[5]),
        ops.contrast(shares[6], factor[6]),
        ops.sharpness(shares[7], factor[7]),
    ]
    matrices = [
        ops.rotation(30 * reach[8], height, width),
        ops.shearing(0.3 * reach[9], 0),
        ops.shearing(0.3 * reach[10], 1),
        ops.translation(policy.translation * width * reach[11], 0),
        ops.translation(policy.translation * height * reach[12], 1),
    ]
    moved = ops.transform(jnp.concatenate(shares[8:]), jnp.concatenate(matrices), policy.fill)
    return jnp.concatenate([*toned, moved]).reshape(shares.shape)


def rand_augment(key: PRNGKeyArray, images: Bytes, policy: PolicyName = "fixmatch") -> Bytes:
    """Applies random operations, at random magnitudes, to each image.

    Args:
        key: Every image gets its own draws.
        images: NHWC uint8, with one channel or three.
        policy: "fixmatch" draws two operations and applies each half of the time (Sohn et al.
            2020). "usb" always applies three (Wang et al. 2022).

    Example:
        >>> rand_augment(jax.random.key(0), jnp.zeros((5, 8, 8, 3), jnp.uint8)).shape
        (5, 8, 8, 3)
    """
    if images.dtype != jnp.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3):
        raise ValueError(
            "rand_augment takes NHWC uint8 images with 1 or 3 channels, "
            f"not {images.dtype} of shape {images.shape}."
        )
    if policy not in POLICIES:
        raise ValueError(f"policy must be one of {list(POLICIES)}, not {policy!r}.")
    chosen, count, images = POLICIES[policy], len(images), jnp.asarray(images)
    share = -(-count // (OPERATIONS * chosen.odds))
    uniforms = hashing.uniform(key, (chosen.rounds, 2, OPERATIONS * chosen.odds, share))
    for order, magnitudes in uniforms:
        # Rows past the batch's end fill up the shares, and are dropped.
        rows = jnp.argsort(order.ravel()).reshape(order.shape)[: OPERATIONS - 1]
        shares = images.at[rows].get(mode="clip")
        changed = apply_shares(shares, magnitudes[: OPERATIONS - 1], chosen)
        images = images.at[rows].set(changed, mode="drop", unique_indices=True)
    return images
