"""What the methods that train one classifier have in common."""

from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
from jaxtyping import Array, PRNGKeyArray

from sslax.methods.base import (
    Batch,
    Loss,
    Method,
    Metrics,
    Parts,
    Rows,
    State,
    Tree,
    Update,
    across_devices,
    descend,
)


def forward(network: nn.Module, state: State, x: Array, groups: int = 1) -> tuple[Array, Tree]:
    """Runs the live parameters in training mode, and returns logits and the new buffers."""
    buffers = state.buffers["model"]
    variables = {"params": state.params["model"], **buffers}
    x = across_devices(x)
    logits, buffers = network.apply(variables, x, train=True, groups=groups, mutable=list(buffers))
    return logits, {"model": buffers}


def classifier(
    network: nn.Module,
    parts: Parts,
    streams: Mapping[str, int],
    loss: Loss,
    draw: Callable[[PRNGKeyArray], Any] = lambda key: key,
) -> Method:
    """A method that trains `network` on `loss` and predicts with the averaged parameters."""

    def init_variables(key: PRNGKeyArray, batch: Batch) -> tuple[Tree, Tree]:
        buffers = dict(network.init(key, batch[next(iter(streams))]["x"]))
        return {"model": buffers.pop("params")}, {"model": buffers}

    def predict(state: State, x: Array) -> Array:
        variables = {"params": state.average["model"], **state.buffers["model"]}
        logits, _ = network.apply(variables, x, mutable=[])
        return jax.nn.softmax(logits)

    def score(state: State, rows: Rows) -> Metrics:
        return {"error": predict(state, rows["x"]).argmax(-1) != rows["y"]}

    update = Update(loss, ("model",), parts.optimizer)
    init, step = descend(init_variables, [update], parts.ema_decay)
    return Method(streams, init, draw, step, score, {"predict": predict})
