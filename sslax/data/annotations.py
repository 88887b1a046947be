"""Checks the captions and true masks that go with a dataset's images."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from sslax.data.blocks import blocks
from sslax.data.captions import tokenize, vocabulary_of
from sslax.data.dataset import Dataset
from sslax.errors import InputError

NAMES = ("captions_train", "mask_train", "mask_test")


def annotate(dataset: Dataset, arrays: Mapping[str, ArrayLike]) -> Dataset:
    """Attaches any of `NAMES`. Captions are one or several strings a row, and "" is none."""
    found, vocabulary = dict(dataset.annotations), dataset.vocabulary
    for name in filter(arrays.__contains__, NAMES):
        x = dataset.x_train if name.endswith("train") else dataset.x_test
        if name.startswith("mask"):
            found[name] = _masks(name, np.asarray(arrays[name]), x)
        else:
            captions = _captions(name, np.asarray(arrays[name]), len(x))
            vocabulary = vocabulary_of(captions)
            found[name] = _filled(tokenize(captions, vocabulary))
    return dataset._replace(annotations=found, vocabulary=vocabulary)


def _masks(name: str, masks: np.ndarray, x: np.ndarray) -> np.ndarray:
    if x.ndim != 4 or masks.shape not in (x.shape[:3], (*x.shape[:3], 1)):
        raise InputError(f"{name} has shape {masks.shape}, but the examples have {x.shape}")
    top = masks.max(initial=0) if masks.dtype.kind in "buif" else None
    parts = (masks[rows] for rows in blocks(masks.shape))
    if top is None or not all(((part == 0) | (part == top)).all() for part in parts):
        raise InputError(f"{name} must hold 0 for the background and one value for the object")
    return masks.reshape(x.shape[:3]).astype(bool, copy=False)


def _captions(name: str, captions: np.ndarray, rows: int) -> np.ndarray:
    if captions.dtype.kind == "S":
        try:
            captions = np.strings.decode(captions, "utf-8")
        except UnicodeDecodeError as error:
            raise InputError(f"{name} holds bytes that are not UTF-8; save it as text") from error
    textual = captions.dtype.kind in "UT" or all(isinstance(each, str) for each in captions.flat)
    if not textual or captions.ndim not in (1, 2) or len(captions) != rows:
        raise InputError(
            f"{name} must hold text, in shape ({rows},) or ({rows}, captions); "
            f"it holds {captions.dtype} in shape {captions.shape}"
        )
    return captions if captions.ndim == 2 else captions[:, None]


def _filled(tokens: np.ndarray) -> np.ndarray:
    """Repeats each row's captions into its empty places."""
    empty = ~tokens.any(2)
    counts = np.sum(~empty, 1, keepdims=True)
    if not counts.all():
        raise InputError(f"row {counts.argmin()} has no caption")
    order = np.argsort(empty, 1, kind="stable")
    chosen = np.take_along_axis(order, np.arange(tokens.shape[1]) % counts, 1)
    return np.take_along_axis(tokens, chosen[..., None], 1)
