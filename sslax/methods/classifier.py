"""What the methods that classify have in common."""

from collections.abc import Callable, Mapping

import jax
from jaxtyping import Array

from sslax.methods.base import Method, Metrics, Rows, State
from sslax.methods.descent import Phase, Update, descend
from sslax.methods.parts import Network, Parts

Predict = Callable[[State, Array], Array]


def error_of(predict: Predict) -> Callable[[State, Rows], Metrics]:
    """The score of a method whose `predict` gives class probabilities."""
    return lambda state, rows: {"error": predict(state, rows["x"]).argmax(-1) != rows["y"]}


def classifier(
    network: Network, parts: Parts, streams: Mapping[str, int], loss: Callable
) -> Method:
    """A method that trains one network on one loss, and predicts with its averaged parameters."""

    def predict(state: State, x: Array) -> Array:
        return jax.nn.softmax(network.evaluate(state, x))

    init, stages = descend(parts, [network], [Phase([Update(loss, (network.name,))])])
    return Method(init, stages, streams, {"predict": predict}, error_of(predict))
