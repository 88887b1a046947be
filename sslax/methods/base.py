"""What the loop knows of a method."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import optax
from jaxtyping import Array, PRNGKeyArray, Scalar

from sslax.models.adapters import Tree

BATCH_AXIS = "batch"

Metrics = dict[str, Array]
Rows = Mapping[str, Array]
"""Examples: `x`, scaled for the network; `y`, -1 where unlabeled; and `index` in their pool.

Training rows also have any `captions`, and held-out rows any true `mask`.
"""
Batch = Mapping[str, Rows]
"""One step's examples, by the name of the stream that they come from."""


class State(NamedTuple):
    """Everything that training changes.

    Attributes:
        step: The number of steps taken.
        params: Parameters, by group.
        average: Their exponential moving average, which evaluation uses.
        optimizers: For each stage, the state of each update's optimiser.
        buffers: What changes without a gradient, such as BatchNorm's statistics.
    """

    step: Scalar
    params: Tree
    average: Tree
    optimizers: tuple[tuple[optax.OptState, ...], ...]
    buffers: Tree


class Stage(NamedTuple):
    """A stretch of a run. `step` returns the next state and scalar metrics, "loss" among them."""

    name: str
    end: int
    step: Callable[[State, Batch, Any], tuple[State, Metrics]]


class Method(NamedTuple):
    """A way to train, as pure functions.

    Attributes:
        init: Makes the first state from a key.
        stages: In order. Most methods have one.
        streams: How many rows a step takes from each pool of the dataset.
        outputs: What a trained state computes from a batch, such as "predict" or "encode".
        score: Measures held-out rows, one value each. A run reports the means.
        draw: Makes one step's randomness from a key. The loop maps it over many steps at
            once, which keeps sorts and slow samplers out of the step.
        final_score: More measures, too slow to take before the end.
        warning: Says what has gone wrong, if a row of the run's log shows that something has.
    """

    init: Callable[[PRNGKeyArray], State]
    stages: tuple[Stage, ...]
    streams: Mapping[str, int]
    outputs: Mapping[str, Callable[[State, Any], Array]]
    score: Callable[[State, Rows], Metrics] | None
    draw: Callable[[PRNGKeyArray], Any] = lambda key: key
    final_score: Callable[[State, Rows], Metrics] | None = None
    warning: Callable[[Mapping[str, float]], str | None] = lambda row: None

    def stage_at(self, step: int) -> Stage:
        """The stage that runs once `step` steps are done."""
        return next(stage for stage in self.stages if step < stage.end)


def across_devices(rows: Array) -> Array:
    """Spreads rows over the loop's devices. Outside the loop it does nothing."""
    if BATCH_AXIS not in jax.sharding.get_abstract_mesh().axis_names:
        return rows
    return jax.lax.with_sharding_constraint(rows, jax.P(BATCH_AXIS))
