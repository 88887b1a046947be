"""Learning from a model's own confident predictions, and the rules for how much each counts.

`probs` is always the prediction for a weakly augmented view. A rule with a memory takes its state
and returns the next one. No gradient flows through guesses or weights.
"""

from typing import NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Scalar, ScalarLike

from sslax.losses.alignment import align_distribution
from sslax.losses.consistency import cross_entropies, divergences
from sslax.losses.targets import sharpen
from sslax.precision import widen

Batch = Float[Array, "batch classes"]
Weights = Float[Array, " batch"]
Classes = Float[Array, " classes"]


def pseudo_label_loss(logits: Batch, probs: Batch, weights: Weights) -> Scalar:
    """The weighted cross-entropy against the most probable classes, averaged over all examples."""
    return _weighted(cross_entropies(logits, _hard(probs)), weights)


def fixmatch_loss(logits: Batch, probs: Batch, threshold: ScalarLike = 0.95) -> Scalar:
    """`pseudo_label_loss` on the examples whose confidence reaches the threshold.

    With `logits` from a strong view this is FixMatch (Sohn et al. 2020). With those of `probs`
    itself it is Pseudo-Label (Lee 2013).

    Example:
        >>> probs = jnp.array([[0.99, 0.01], [0.6, 0.4]])
        >>> print(f"{fixmatch_loss(jnp.zeros((2, 2)), probs) / jnp.log(2):.2f}")
        0.50
    """
    return pseudo_label_loss(logits, probs, confident(probs, threshold))


def uda_loss(
    logits: Batch, probs: Batch, threshold: ScalarLike = 0.8, temperature: ScalarLike = 0.4
) -> Scalar:
    """KL from the sharpened guess, where the raw one is confident (Xie et al. 2020).

    Args:
        logits: On the strong view.
        probs: The guesses, from the weak view. No gradient reaches them.
        threshold: The top probability from which a guess counts.
        temperature: As in `sharpen`.
    """
    targets = jax.lax.stop_gradient(sharpen(widen(probs), temperature))
    return _weighted(divergences(logits, targets), confident(probs, threshold))


def confident(probs: Batch, threshold: ScalarLike | Weights) -> Weights:
    """1 where the top probability reaches the threshold, and 0 elsewhere."""
    return widen(widen(probs).max(-1) >= threshold)


def flexmatch_weights(
    memory: Int[Array, " examples"],
    probs: Batch,
    index: Int[Array, " batch"],
    threshold: ScalarLike = 0.95,
) -> tuple[Weights, Int[Array, " examples"]]:
    """Lowers the threshold for the classes that have been learned least (Zhang et al. 2021).

    Args:
        memory: Each unlabeled example's last confident class. It starts at -1, for none.
        probs: The guesses.
        index: Their places in `memory`.
        threshold: That of the best learned class.
    """
    counts = (memory[None] == jnp.arange(-1, probs.shape[1])[:, None]).sum(1)
    guess = probs.argmax(1)
    learned = (counts[1:] / counts.max())[guess]
    places = jnp.where(confident(probs, threshold) > 0, index, len(memory))
    memory = jnp.asarray(memory).at[places].set(guess.astype(memory.dtype), mode="drop")
    return confident(probs, threshold * learned / (2 - learned)), memory


class FreeMatchState(NamedTuple):
    """Moving averages of the confidence, of the guesses and of their top classes."""

    confidence: Scalar
    marginal: Classes
    histogram: Classes

    @classmethod
    def initial(cls, classes: int) -> Self:
        uniform = jnp.full(classes, 1 / classes, jnp.float32)
        return cls(uniform[0], uniform, uniform)


def freematch_weights(
    state: FreeMatchState, probs: Batch, decay: ScalarLike = 0.999
) -> tuple[Weights, FreeMatchState]:
    """Sets each class's threshold by the model's own mean confidence (Wang et al. 2023).

    Args:
        state: At first `FreeMatchState.initial(classes)`.
        probs: The guesses.
        decay: Of the state's moving averages.

    Returns:
        A weight of 0 or 1 for each guess, for `pseudo_label_loss`, and the next state.
    """
    probs = jax.lax.stop_gradient(widen(probs))
    seen = FreeMatchState(probs.max(1).mean(), probs.mean(0), _hard(probs).mean(0))
    state = jax.tree.map(lambda old, new: _average(old, new, decay), state, seen)
    thresholds = state.confidence * state.marginal / state.marginal.max()
    return confident(probs, thresholds[probs.argmax(1)]), state


def freematch_fairness(logits: Batch, weights: Weights, state: FreeMatchState) -> Scalar:
    """FreeMatch's term on the class balance of the accepted examples. It is 0 if there are none.

    Args:
        logits: On the strong view.
        weights: From `freematch_weights`.
        state: The state that came with them.
    """
    probs = jax.nn.softmax(widen(logits))
    expected = _normalized_ratio(state.marginal, state.histogram)
    found = _normalized_ratio(*((weights[:, None] * part).sum(0) for part in (probs, _hard(probs))))
    return jnp.where(weights.any(), (expected * jnp.log(found + 1e-12)).sum(), 0)


class SoftMatchState(NamedTuple):
    """Moving averages of the guesses, and of the mean and variance of their aligned confidence."""

    marginal: Classes
    mean: Scalar
    variance: Scalar

    @classmethod
    def initial(cls, classes: int) -> Self:
        """A marginal of zeros stands for the first batch's."""
        return cls(jnp.zeros(classes, jnp.float32), jnp.float32(1 / classes), jnp.float32(1))


def softmatch_weights(
    state: SoftMatchState, probs: Batch, decay: ScalarLike = 0.999
) -> tuple[Weights, SoftMatchState]:
    """Gives less than average confidence a weight that falls as a Gaussian (Chen et al. 2023).

    Args:
        state: At first `SoftMatchState.initial(classes)`.
        probs: The guesses.
        decay: Of the state's moving averages.

    Returns:
        A weight from 0 to 1 for each guess, for `pseudo_label_loss`, and the next state.
    """
    probs = jax.lax.stop_gradient(widen(probs))
    marginal = _average(state.marginal, probs.mean(0), jnp.where(state.marginal.any(), decay, 0))
    uniform = jnp.full_like(marginal, 1 / len(marginal))
    confidence = align_distribution(probs, marginal, uniform).max(1)
    mean = _average(state.mean, confidence.mean(), decay)
    variance = _average(state.variance, confidence.var(ddof=min(1, len(probs) - 1)), decay)
    weights = jnp.exp(-2 * jnp.minimum(confidence - mean, 0) ** 2 / jnp.maximum(variance, 1e-12))
    return weights, SoftMatchState(marginal, mean, variance)


def _hard(probs: Batch) -> Batch:
    return jax.nn.one_hot(probs.argmax(-1), probs.shape[-1])


def _weighted(losses: Weights, weights: Weights) -> Scalar:
    chex.assert_equal_shape([losses, weights])
    return (losses * jax.lax.stop_gradient(weights)).mean()


def _average(old: Array, new: Array, decay: ScalarLike) -> Array:
    return decay * old + (1 - decay) * new


def _normalized_ratio(mass: Classes, counts: Classes) -> Classes:
    # A count that has decayed to almost nothing is an empty bin too.
    filled = counts > 1e-20
    ratio = jnp.where(filled, mass / jnp.where(filled, counts, 1), 0)
    return ratio / jnp.where(filled.any(), ratio.sum(), 1)
