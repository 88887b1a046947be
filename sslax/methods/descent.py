"""Builds a method's `init` and stages from losses. No method has a loop of its own."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray, Scalar

from sslax.errors import InputError
from sslax.methods.base import Batch, Metrics, Stage, State
from sslax.methods.parts import Network, Parts
from sslax.models.adapters import Tree
from sslax.models.norm import warmed

Result = tuple[Scalar, tuple[Tree, Metrics]]
"""A loss, with the buffers that changed and any metrics."""


class Update(NamedTuple):
    """One gradient step: a loss of (state, batch, drawn), and the groups that it moves."""

    loss: Callable[[State, Batch, Any], Result]
    groups: tuple[str, ...]


class Phase(NamedTuple):
    """A stage to build: updates that run in order, for a share of the run's steps."""

    updates: Sequence[Update]
    share: float = 1.0
    name: str = "train"


def descend(
    parts: Parts,
    networks: Sequence[Network],
    phases: Sequence[Phase],
    params: Mapping[str, Any] | None = None,
    buffers: Mapping[str, Any] | None = None,
) -> tuple[Callable[[PRNGKeyArray], State], tuple[Stage, ...]]:
    """Returns a method's `init` and `stages`.

    Each update has an optimiser of its own, whose schedule spans its stage, and sees the state
    that the update before it left. A step's "loss" is the sum of its updates' losses.

    Args:
        parts: For the optimiser, the number of steps and the moving average.
        networks: Each is a parameter group.
        phases: Their shares sum to 1. One with a share of 0 is left out.
        params: The first values of any other parameter groups.
        buffers: The first values of any other buffers.
    """
    names = [network.name for network in networks]
    if unused := parts.modules.keys() - names:
        raise InputError(f"this method has no network {min(unused)!r}, only {', '.join(names)}")
    phases = [phase for phase in phases if phase.share > 0]
    shares = itertools.accumulate(phase.share for phase in phases)
    bounds = list(itertools.pairwise([0, *(round(parts.steps * share) for share in shares)]))
    if any(start == end for start, end in bounds):
        raise InputError(f"{parts.steps} steps are too few for this method's {len(phases)} stages")
    optimizers = [parts.optimizer(end - start) for start, end in bounds]

    def init(key: PRNGKeyArray) -> State:
        first, kept = jax.tree.map(jnp.asarray, (dict(params or {}), dict(buffers or {})))
        for index, network in enumerate(networks):
            first[network.name], kept[network.name] = network.init(jax.random.fold_in(key, index))
        states = tuple(
            tuple(optimizer.init(_select(first, update)) for update in phase.updates)
            for phase, optimizer in zip(phases, optimizers, strict=True)
        )
        # A copy, because two leaves that share a buffer cannot both be donated.
        return State(jnp.zeros((), jnp.int32), first, jax.tree.map(jnp.copy, first), states, kept)

    def step(stage: int, state: State, batch: Batch, drawn: Any) -> tuple[State, Metrics]:
        metrics: Metrics = {}
        own = []
        for update, before in zip(phases[stage].updates, state.optimizers[stage], strict=True):
            state, after, new = _apply(update, optimizers[stage], before, state, batch, drawn)
            metrics |= new | {"loss": metrics.get("loss", 0) + new["loss"]}
            own.append(after)
        rate = 1 - warmed(parts.ema_decay, state.step - bounds[stage][0])
        # Sorted, because a set's order would make each process trace a different program.
        moved = sorted({group for update in phases[stage].updates for group in update.groups})
        average = state.average | {
            group: optax.incremental_update(state.params[group], state.average[group], rate)
            for group in moved
        }
        states = (*state.optimizers[:stage], tuple(own), *state.optimizers[stage + 1 :])
        return state._replace(step=state.step + 1, average=average, optimizers=states), metrics

    return init, tuple(
        Stage(phase.name, bounds[index][1], functools.partial(step, index))
        for index, phase in enumerate(phases)
    )


def _apply(
    update: Update,
    optimizer: optax.GradientTransformation,
    optimizer_state: optax.OptState,
    state: State,
    batch: Batch,
    drawn: Any,
) -> tuple[State, optax.OptState, Metrics]:
    def objective(moved: Tree) -> Result:
        return update.loss(state._replace(params=state.params | moved), batch, drawn)

    moved = _select(state.params, update)
    (loss, (buffers, metrics)), grads = jax.value_and_grad(objective, has_aux=True)(moved)
    changes, optimizer_state = optimizer.update(grads, optimizer_state, moved)
    params = state.params | optax.apply_updates(moved, changes)
    state = state._replace(params=params, buffers=state.buffers | buffers)
    return state, optimizer_state, metrics | {"loss": loss}


def _select(params: Tree, update: Update) -> Tree:
    return {group: params[group] for group in update.groups}
