"""What a run remembers of its dataset: enough to prepare new inputs exactly as in training."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from sslax.data.dataset import Dataset, as_examples
from sslax.data.scaling import Scaling
from sslax.errors import InputError


class Description(msgspec.Struct, frozen=True):
    """The contents of a run's `data.json`.

    Attributes:
        fingerprint: A hash of the dataset.
        shape: Of one example.
        dtype: Of the examples.
        classes: The classes' names.
        offset: With `scale`, the `Scaling` of the examples.
        scale: See `offset`.
        encoding: How a table or image files became the examples, if they did.
        own_networks: The names of the networks that were a user's own modules.
        own_step: A hash of the step, if it holds a user's own network or optimiser.
    """

    fingerprint: str
    shape: tuple[int, ...]
    dtype: str
    classes: tuple[str, ...]
    offset: float | list[float]
    scale: float | list[float]
    encoding: dict[str, Any] | None = None
    own_networks: tuple[str, ...] = ()
    own_step: str | None = None

    @property
    def scaling(self) -> Scaling:
        return Scaling(np.array(self.offset), np.array(self.scale))

    @property
    def labels(self) -> np.ndarray:
        """The classes, as integers if they all are."""
        names = self.classes
        numbers = [int(name) for name in names if name.isascii() and name.isdecimal()]
        return np.array(numbers if tuple(map(str, numbers)) == names else names)

    def check(self, x: ArrayLike) -> np.ndarray:
        """Returns a batch of examples in standard form, if they have the training data's shape."""
        given = np.shape(x)
        examples = as_examples("the input", x) if len(given) > 1 else None
        if examples is None or examples.shape[1:] != self.shape:
            raise InputError(
                f"the input has shape {given}, but the run was trained on a batch of "
                f"examples that each have shape {self.shape}"
            )
        return examples

    def from_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Takes image files' bytes to the range of the training images."""
        return pixels if self._holds_pixels else self.scaling.undo(pixels / 127.5 - 1)

    def to_pixels(self, x: np.ndarray) -> np.ndarray:
        pixels = x if self._holds_pixels else (self.scaling.pack(x.astype(float)) + 1) * 127.5
        return np.clip(np.round(pixels), 0, 255).astype(np.uint8)

    @property
    def _holds_pixels(self) -> bool:
        # Bytes that stay low, like the 0 to 16 of the digits, are on a scale of their own.
        return bool(self.encoding or (self.dtype == "uint8" and sum(self.scaling) >= 128))


def describe(dataset: Dataset) -> Description:
    x = dataset.x_train
    offset, scale = (part.tolist() for part in Scaling.fit(x))
    encoding = dict(dataset.encoding) if dataset.encoding else None
    return Description(
        dataset.fingerprint(), x.shape[1:], x.dtype.name, dataset.classes, offset, scale, encoding
    )
