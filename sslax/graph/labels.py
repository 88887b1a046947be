"""Labels on nodes: -1 for none, otherwise a class index."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from sslax.graph.graph import namespace


def checked_labels(labels: Any, num_nodes: int, num_classes: int) -> Any:
    """Returns the labels as an array. Their values are checked unless they are being traced."""
    xp = namespace(labels)
    labels = xp.asarray(labels)
    if labels.shape != (num_nodes,) or labels.dtype.kind not in "iu":
        raise ValueError(
            f"labels must hold one integer for each of the {num_nodes} nodes, with -1 for "
            f"unlabeled; got {labels.dtype} of shape {labels.shape}."
        )
    if xp is np and (labels.min() < -1 or labels.max() >= num_classes):
        raise ValueError(
            f"labels run from {labels.min()} to {labels.max()}, but {num_classes} classes allow "
            f"0 to {num_classes - 1}, and -1 for unlabeled."
        )
    if xp is np and labels.max() < 0:
        raise ValueError("No node has a label: all labels are -1. Label a node of each class.")
    return labels.astype(np.int32)


def clamp(
    scores: Float[Array, "nodes classes"], labels: Int[Array, " nodes"]
) -> Float[Array, "nodes classes"]:
    """Replaces the rows of labeled nodes by their one-hot labels."""
    one_hot = jax.nn.one_hot(labels, scores.shape[1], dtype=scores.dtype)
    return jnp.where(labels[:, None] >= 0, one_hot, scores)


def to_probabilities(scores: Any) -> Any:
    """Clips scores at zero and normalises each row. A row of zeros becomes uniform."""
    xp = namespace(scores)
    scores = xp.where(scores >= 0, scores, 0 * scores)
    scores = xp.where(scores.sum(1, keepdims=True) == 0, 1, scores)
    return scores / scores.sum(1, keepdims=True)
