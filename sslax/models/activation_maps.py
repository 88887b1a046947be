"""Class activation maps (Zhou et al. 2016), for any Linen network with a convolution."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sslax.models.convolution import Images
from sslax.precision import widen

Logits = Callable[[Images], Float[Array, "batch classes"]]


class FeatureMap(NamedTuple):
    """A layer's output, and how far its cells look from their centres, in shares of each side."""

    features: jax.ShapeDtypeStruct
    drift: np.ndarray


def class_activation_map(
    logits_fn: Logits, x: Images, classes: Int[Array, " batch"] | None = None
) -> Float[Array, "batch height width"]:
    """How much each place in an image adds to a class's logit, beyond the average class's.

    It is the last feature map times the logit's gradient, summed over channels. After global
    pooling that is Zhou's map, and it stays exact for a linear layer on the flattened features.
    The map is enlarged to the image's size, moved to where its cells look, cut off at 0 and
    scaled to a peak of 1.

    Args:
        logits_fn: Applies a Linen module in evaluation mode.
        x: Images.
        classes: The class to map in each image. Where negative or None, the predicted one.
    """
    maps = feature_maps(logits_fn, x)
    if not maps:
        raise ValueError("the network has no Linen convolution that gives a feature map")

    def scaled(gain: Images) -> Array:
        places = itertools.count(1)
        with _on_feature_maps(
            lambda _, features: features * gain if next(places) == len(maps) else features
        ):
            return widen(logits_fn(x))

    # The gradient for a gain of 1 is the features times their own gradient.
    logits, pull_back = jax.vjp(scaled, jnp.ones_like(maps[-1].features))
    chosen = logits.argmax(1)
    if classes is not None:
        chosen = jnp.where(classes < 0, chosen, classes)
    (gradient,) = pull_back(jax.nn.one_hot(chosen, logits.shape[1]) - 1 / logits.shape[1])
    evidence = widen(gradient).sum(3)
    evidence = jnp.maximum(jax.image.resize(evidence, x.shape[:3], "cubic"), 0)
    # The first layer to reach a resolution stands for any shortcut beside it.
    drifts = {each.features.shape[1:3]: each.drift for each in reversed(maps)}
    for axis, drift in enumerate(np.sum([*drifts.values()], 0), 1):
        side = x.shape[axis]
        evidence = evidence.take(np.arange(side) - int(drift * side), axis, mode="clip")
    return evidence / jnp.maximum(evidence.max((1, 2), keepdims=True), 1e-30)


def feature_maps(function: Callable, *args: Any) -> list[FeatureMap]:
    """Each feature map that Linen layers give during a call, in order."""
    found = []

    def note(drift: np.ndarray, features: Images) -> Images:
        found.append(FeatureMap(jax.ShapeDtypeStruct(features.shape, features.dtype), drift))
        return features

    with _on_feature_maps(note):
        jax.eval_shape(lambda *args: function(*args), *args)  # A new function is always traced.
    return found


@contextlib.contextmanager
def _on_feature_maps(change: Callable[[np.ndarray, Images], Images]) -> Iterator[None]:
    """A feature map is a convolution's output, or any later one of the same height and width."""
    sides: tuple[int, ...] = ()

    def intercept(call: Callable, args: Any, kwargs: Any, context: Any) -> Any:
        nonlocal sides
        output, drift = call(*args, **kwargs), np.zeros(2)
        if getattr(output, "ndim", 0) != 4 or output.shape[1:3] == (1, 1):
            return output
        if isinstance(context.module, nn.Conv):
            sides, drift = output.shape[1:3], _drift(context.module, *args[:1])
        return change(drift, output) if output.shape[1:3] == sides else output

    # A layer under `nn.jit` would reuse an earlier trace, and never be seen.
    with nn.intercept_methods(intercept), jax.disable_jit():
        yield


def _drift(layer: nn.Conv, x: Images | None = None) -> np.ndarray:
    window, strides = (np.broadcast_to(each, 2) for each in (layer.kernel_size, layer.strides or 1))
    pads: Any = layer.padding
    if x is None or (isinstance(pads, str) and pads != "SAME"):
        return np.zeros(2)
    if pads == "SAME":
        pads = jax.lax.padtype_to_pads(x.shape[1:3], window, strides, "SAME")
    before = [np.ravel(pad)[0] for pad in ([pads] * 2 if isinstance(pads, int) else pads)]
    return ((window - strides) / 2 - before) / x.shape[1:3]
