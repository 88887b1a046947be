"""What the methods that classify have in common."""

import functools
from collections.abc import Callable, Mapping

import jax
from jaxtyping import Array, PRNGKeyArray, Scalar

from sslax.losses.consistency import cross_entropy
from sslax.methods.base import Method, Metrics, Rows, State
from sslax.methods.descent import Phase, Update, descend
from sslax.methods.parts import Network, Parts
from sslax.methods.segmentation import mask_scores
from sslax.models.activation_maps import class_activation_map, feature_maps
from sslax.models.adapters import Tree

Predict = Callable[[State, Array], Array]


def error_of(predict: Predict) -> Callable[[State, Rows], Metrics]:
    """The score of a method whose `predict` gives class probabilities."""
    return lambda state, rows: {"error": predict(state, rows["x"]).argmax(-1) != rows["y"]}


def classifier(
    network: Network,
    parts: Parts,
    streams: Mapping[str, int],
    loss: Callable,
    buffers: Tree | None = None,
) -> Method:
    """A method that trains one network on one loss, and predicts with its averaged parameters."""

    def predict(state: State, x: Array) -> Array:
        return jax.nn.softmax(network.evaluate(state, x))

    phases = [Phase([Update(loss, (network.name,))])]
    init, stages = descend(parts, [network], phases, buffers=buffers)
    method = Method(init, stages, streams, {"predict": predict}, error_of(predict))
    if not _convolutional(network, parts):
        return method

    def mask(state: State, inputs: tuple[Array, Array | None]) -> Array:
        return class_activation_map(functools.partial(network.evaluate, state), *inputs)

    def score_masks(state: State, rows: Rows) -> Metrics:
        return mask_scores(mask(state, (rows["x"], None)), rows) if "mask" in rows else {}

    return method._replace(outputs={"predict": predict, "mask": mask}, final_score=score_masks)


def _convolutional(network: Network, parts: Parts) -> bool:
    if network.name not in parts.modules:
        return parts.model.name != "mlp"
    return parts.images and bool(feature_maps(network.init, jax.random.key(0)))


def labeled_loss(
    network: Network, parts: Parts, state: State, rows: Rows, key: PRNGKeyArray
) -> tuple[Scalar, Tree]:
    """The cross-entropy on augmented labeled rows, and the network's new buffers."""
    augment_key, key = jax.random.split(key)
    logits, buffers = network.train(state, parts.augment(augment_key, rows["x"]), key)
    return cross_entropy(logits, jax.nn.one_hot(rows["y"], parts.num_classes)), buffers
