"""MixMatch (Berthelot et al. 2019): its batch construction and its loss."""

from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar, ScalarLike

from sslax.augment.mixup import draw_weights, mix
from sslax.losses.consistency import Logits, Probs, consistency_loss, cross_entropy
from sslax.losses.targets import guess_labels

Mixing = Literal["all", "separate", "labeled", "unlabeled", "none"]


class Mixed(NamedTuple):
    """The paper's X′ and U′, each with its targets."""

    x: Float[Array, "labeled ..."]
    targets_x: Float[Array, "labeled classes"]
    u: Float[Array, "unlabeled ..."]
    targets_u: Float[Array, "unlabeled classes"]


class Pairing(NamedTuple):
    """For each labeled and then each unlabeled row, its MixUp partner and its own weight."""

    partners: Int[Array, " rows"]
    weights: Float[Array, " rows"]


def draw_pairing(
    key: PRNGKeyArray, labeled: int, unlabeled: int, alpha: ScalarLike, mixing: Mixing = "all"
) -> Pairing:
    """Draws one shuffle of the rows and one MixUp weight for each."""
    if mixing not in get_args(Mixing):
        raise ValueError(f"mixing must be one of {get_args(Mixing)}, not {mixing!r}.")
    shuffle_key, weight_key = jax.random.split(key)
    is_labeled = jnp.arange(labeled + unlabeled) < labeled
    rank = jax.random.uniform(shuffle_key, is_labeled.shape)
    partners = jnp.argsort(rank if mixing == "all" else jnp.where(is_labeled, rank - 1, rank))
    mixed = jnp.where(
        is_labeled, mixing not in ("unlabeled", "none"), mixing not in ("labeled", "none")
    )
    return Pairing(partners, jnp.where(mixed, draw_weights(weight_key, len(mixed), alpha), 1))


def mix_pairs(pairing: Pairing, rows: Float[Array, "rows ..."]) -> Float[Array, "rows ..."]:
    """Mixes each row with its partner."""
    return mix(pairing.weights, rows, rows.at[pairing.partners].get(mode="promise_in_bounds"))


def mixmatch(
    key: PRNGKeyArray,
    logits_fn: Callable[[Array], Array],
    augment_fn: Callable[[PRNGKeyArray, Array], Array],
    x: Float[Array, "labeled ..."],
    y: Int[Array, " labeled"] | Float[Array, "labeled classes"],
    u: Float[Array, "unlabeled ..."],
    num_augmentations: int = 2,
    temperature: ScalarLike = 0.5,
    alpha: ScalarLike = 0.75,
    mixing: Mixing = "all",
) -> Mixed:
    """Augments, guesses labels and mixes (Algorithm 1).

    Args:
        key: The source of all randomness.
        logits_fn: Maps a batch of inputs to logits. It is called once per augmentation,
            and no gradient flows into it.
        augment_fn: Maps a key and a batch to an augmented batch.
        x: Labeled inputs, of any shape.
        y: Their class indices, or distributions over classes.
        u: Unlabeled inputs.
        num_augmentations: K, the number of views of each unlabeled input.
        temperature: T, for sharpening the guesses.
        alpha: α, the parameter of MixUp's beta distribution.
        mixing: Which rows mix: "all" with each other, each kind with its own ("separate"),
            only the "labeled", only the "unlabeled", or "none".

    Returns:
        X′ and U′ with their targets. U′ holds K copies of the batch, one after another.

    Example:
        >>> from sslax import gaussian_noise
        >>> x, y, u = jnp.ones((4, 5)), jnp.array([0, 1, 2, 0]), jnp.ones((6, 5))
        >>> mixed = mixmatch(jax.random.key(0), lambda x: x[:, :3], gaussian_noise, x, y, u)
        >>> mixed.targets_x.shape, mixed.targets_u.shape
        ((4, 3), (12, 3))
    """
    pairing_key, x_key, *u_keys = jax.random.split(key, 2 + num_augmentations)
    views = [augment_fn(u_key, u) for u_key in u_keys]
    guess = guess_labels(jnp.stack([logits_fn(view) for view in views]), temperature)
    y = jax.nn.one_hot(y, guess.shape[-1]) if y.ndim == 1 else y
    chex.assert_shape(y, (len(x), guess.shape[-1]))

    pairing = draw_pairing(pairing_key, len(x), num_augmentations * len(u), alpha, mixing)
    inputs = mix_pairs(pairing, jnp.concatenate([augment_fn(x_key, x), *views]))
    targets = mix_pairs(pairing, jnp.concatenate([y, *[guess] * num_augmentations]))
    return Mixed(inputs[: len(x)], targets[: len(x)], inputs[len(x) :], targets[len(x) :])


def mixmatch_loss(
    logits_x: Logits, targets_x: Probs, logits_u: Logits, targets_u: Probs, lambda_u: ScalarLike
) -> Scalar:
    """Cross-entropy on X′ plus `lambda_u` times the squared error on U′ (eqs. 3 to 5).

    The squared error is averaged over examples and classes, and no gradient flows into
    `targets_u`.

    Example:
        >>> logits, targets = jnp.zeros((1, 2)), jnp.array([[1.0, 0.0]])
        >>> print(f"{mixmatch_loss(logits, targets, logits, targets, 4.0):.3f}")
        1.693
    """
    return cross_entropy(logits_x, targets_x) + lambda_u * consistency_loss(logits_u, targets_u)
