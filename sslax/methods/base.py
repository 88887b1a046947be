"""What the loop knows of a method, and the helper that builds one from its losses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray, Scalar

from sslax.models.norm import warmed

BATCH_AXIS = "batch"

Tree = dict[str, Any]
Metrics = dict[str, Array]
Rows = Mapping[str, Array]
"""Examples: `x`, scaled for the network; `y`, -1 where unlabeled; and `index` in the dataset."""
Batch = Mapping[str, Rows]
"""One step's examples, by the name of the stream that they come from."""


class State(NamedTuple):
    """Everything that training changes.

    Attributes:
        step: The number of steps taken.
        params: Parameters, by group.
        average: Their exponential moving average, which evaluation uses.
        optimizers: The state of each update's optimiser.
        buffers: What changes without a gradient, such as BatchNorm's statistics.
    """

    step: Scalar
    params: Tree
    average: Tree
    optimizers: tuple[optax.OptState, ...]
    buffers: Tree


class Method(NamedTuple):
    """A way to train, as pure functions.

    Attributes:
        streams: How many rows a step takes from each pool of the dataset.
        init: Makes the first state from a key and a batch.
        draw: Makes one step's randomness from a key. The loop maps it over many steps at
            once, which keeps sorts and slow samplers out of the step.
        step: Takes one step, and returns scalar metrics with "loss" among them.
        score: Measures held-out rows, one value each. A run reports the means.
        outputs: What a trained state computes from inputs, such as "predict".
    """

    streams: Mapping[str, int]
    init: Callable[[PRNGKeyArray, Batch], State]
    draw: Callable[[PRNGKeyArray], Any]
    step: Callable[[State, Batch, Any], tuple[State, Metrics]]
    score: Callable[[State, Rows], Metrics]
    outputs: Mapping[str, Callable[[State, Array], Array]]


class Parts(NamedTuple):
    """What a method is built from, besides its own config.

    Attributes:
        network: Makes the configured network with a given number of outputs.
        optimizer: The configured optimiser.
        ema_decay: The decay of the parameters' moving average.
        augment: Maps a key and a batch of inputs to an augmented batch.
        num_classes: The number of classes in the dataset.
        dtype: The dtype of activations.
    """

    network: Callable[[int], nn.Module]
    optimizer: optax.GradientTransformation
    ema_decay: float
    augment: Callable[[PRNGKeyArray, Array], Array]
    num_classes: int
    dtype: DTypeLike


Loss = Callable[[State, Batch, Any], tuple[Scalar, tuple[Tree, Metrics]]]
"""Maps (state, batch, drawn) to the loss, with the buffers that changed and any metrics."""


class Update(NamedTuple):
    """One gradient step: a loss, the parameter groups that it moves, and how."""

    loss: Loss
    groups: tuple[str, ...]
    optimizer: optax.GradientTransformation


def across_devices(rows: Array) -> Array:
    """Spreads rows over the loop's devices. Outside the loop it does nothing."""
    if BATCH_AXIS not in jax.sharding.get_abstract_mesh().axis_names:
        return rows
    return jax.lax.with_sharding_constraint(rows, jax.P(BATCH_AXIS))


def descend(
    init_variables: Callable[[PRNGKeyArray, Batch], tuple[Tree, Tree]],
    updates: Sequence[Update],
    ema_decay: float,
) -> tuple[Callable, Callable]:
    """Builds a method's `init` and `step` from updates that run in order.

    Args:
        init_variables: Makes the parameters, by group, and the buffers.
        updates: Each sees the state that the one before it left. The step's "loss" is the
            sum of theirs.
        ema_decay: The decay of the parameters' moving average.
    """

    def init(key: PRNGKeyArray, batch: Batch) -> State:
        params, buffers = init_variables(key, batch)
        optimizers = tuple(each.optimizer.init(_select(params, each)) for each in updates)
        # A copy, because two leaves that share a buffer cannot both be donated.
        average = jax.tree.map(jnp.copy, params)
        return State(jnp.zeros((), jnp.int32), params, average, optimizers, buffers)

    def step(state: State, batch: Batch, drawn: Any) -> tuple[State, Metrics]:
        metrics: Metrics = {}
        for slot, update in enumerate(updates):
            state, loss, own = _apply(update, slot, state, batch, drawn)
            metrics |= own | {"loss": metrics.get("loss", 0) + loss}
        rate = 1 - warmed(ema_decay, state.step)
        average = optax.incremental_update(state.params, state.average, rate)
        return state._replace(step=state.step + 1, average=average), metrics

    return init, step


def _apply(
    update: Update, slot: int, state: State, batch: Batch, drawn: Any
) -> tuple[State, Scalar, Metrics]:
    def objective(moved: Tree) -> tuple[Scalar, tuple[Tree, Metrics]]:
        return update.loss(state._replace(params=state.params | moved), batch, drawn)

    moved = _select(state.params, update)
    (loss, (buffers, metrics)), grads = jax.value_and_grad(objective, has_aux=True)(moved)
    optimizers = list(state.optimizers)
    changes, optimizers[slot] = update.optimizer.update(grads, optimizers[slot], moved)
    state = state._replace(
        params=state.params | optax.apply_updates(moved, changes),
        optimizers=tuple(optimizers),
        buffers=state.buffers | buffers,
    )
    return state, loss, metrics


def _select(params: Tree, update: Update) -> Tree:
    return {group: params[group] for group in update.groups}
