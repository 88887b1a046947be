"""Class activation maps (Zhou et al. 2016), for any Linen network with a convolution."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.linen.linear import canonicalize_padding
from jaxtyping import Array, Float, Int

from sslax.models.convolution import Images
from sslax.precision import widen

Logits = Callable[[Images], Float[Array, "batch classes"]]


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
        raise ValueError("the network has no Linen layer that gives a feature map")

    drifts: dict[tuple[int, ...], np.ndarray] = {}

    def nudged(nudge: Images) -> tuple[Array, Images]:
        seen: list[Images] = []

        def add(layer: nn.Module, inputs: Any, features: Images) -> Images:
            seen.append(features)
            if (
                isinstance(layer, nn.Conv)
                and inputs
                and inputs[0].shape[1:3] != features.shape[1:3]
            ):
                # The first layer to reach a resolution stands for any shortcut beside it.
                drifts.setdefault(features.shape[1:3], _drift(layer, inputs[0].shape[1:3]))
            return features + nudge if len(seen) == len(maps) else features

        with _on_feature_maps(add):
            return widen(logits_fn(x)), seen[-1]

    logits, pull_back, features = jax.vjp(nudged, jnp.zeros_like(maps[-1]), has_aux=True)
    chosen = logits.argmax(1)
    if classes is not None:
        chosen = jnp.where(classes < 0, chosen, classes)
    (gradient,) = pull_back(jax.nn.one_hot(chosen, logits.shape[1]) - 1 / logits.shape[1])
    evidence = (widen(features) * widen(gradient)).sum(3)
    evidence = jnp.maximum(jax.image.resize(evidence, x.shape[:3], "cubic"), 0)
    for axis, drift in enumerate(sum(drifts.values(), np.zeros(2)), 1):
        side = x.shape[axis]
        evidence = evidence.take(np.arange(side) - int(drift * side), axis, mode="clip")
    return evidence / jnp.maximum(evidence.max((1, 2), keepdims=True), 1e-30)


def feature_maps(function: Callable, *args: Any) -> list[jax.ShapeDtypeStruct]:
    """The shape of each feature map that Linen layers give during a call, in order."""
    found = []

    def note(layer: nn.Module, inputs: Any, features: Images) -> Images:
        found.append(jax.ShapeDtypeStruct(features.shape, features.dtype))
        return features

    with _on_feature_maps(note):
        jax.eval_shape(lambda *args: function(*args), *args)  # A new function is always traced.
    return found


def _drift(layer: nn.Conv, sides: tuple[int, ...]) -> np.ndarray:
    """How far a strided layer's outputs look from their cells' centres, in shares of each side."""
    window, strides = (np.broadcast_to(each, 2) for each in (layer.kernel_size, layer.strides or 1))
    pads = canonicalize_padding(layer.padding, 2)
    if pads == "SAME":
        pads = jax.lax.padtype_to_pads(sides, window, strides, "SAME")
    if isinstance(pads, str):
        return np.zeros(2)
    return ((window - strides) / 2 - np.array(pads)[:, 0]) / sides


def _on_feature_maps(change: Callable[[nn.Module, Any, Images], Images]) -> Any:
    def intercept(call: Callable, args: Any, kwargs: Any, context: Any) -> Any:
        output = call(*args, **kwargs)
        spatial = getattr(output, "ndim", 0) == 4 and output.shape[1:3] != (1, 1)
        return change(context.module, args, output) if spatial else output

    return nn.intercept_methods(intercept)
