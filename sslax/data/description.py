"""What a run remembers of its dataset: enough to prepare new inputs exactly as in training."""

import warnings
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from sslax.data.captions import tokenize, vocabulary_of
from sslax.data.dataset import UNLABELED, Dataset, as_examples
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
        vocabulary: The words of its captions, if it has any.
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
    vocabulary: tuple[str, ...] = ()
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

    def class_numbers(self, labels: ArrayLike | None) -> np.ndarray:
        """Each label's place among the classes, and -1 for None."""
        if labels is None:
            return np.array([UNLABELED], np.int32)
        places = {name: place for place, name in enumerate(self.classes)}
        names = np.ravel(labels).astype(str).tolist()
        if strangers := [name for name in names if name not in places]:
            known = ", ".join(self.classes[:20]) or "none"
            raise InputError(f"the run has no class {strangers[0]!r}; it has {known}")
        return np.array([places[name] for name in names], np.int32)

    def tokens(self, captions: ArrayLike) -> np.ndarray:
        """Captions as numbers. It warns of words that the training captions do not have."""
        texts = np.ravel(captions).astype(str)
        tokens = tokenize(texts, self.vocabulary)
        if not (known := tokens.any(1)).all():
            raise InputError(f"the run knows none of the words in {str(texts[known.argmin()])!r}")
        if unknown := sorted(set(vocabulary_of(texts)) - set(self.vocabulary)):
            ignored = ", ".join(unknown[:20])
            warnings.warn(f"ignoring words that the run never saw: {ignored}", stacklevel=3)
        return tokens

    def from_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Takes image files' bytes to the range of the training images."""
        return pixels if self._holds_pixels else self.scaling.undo(pixels / 127.5 - 1)

    def to_pixels(self, x: np.ndarray) -> np.ndarray:
        pixels = x if self._holds_pixels else (self.scaling.pack(x.astype(float)) + 1) * 127.5
        return np.clip(np.round(pixels), 0, 255).astype(np.uint8)

    def as_stored(self, x: np.ndarray) -> np.ndarray:
        """New examples in the training data's dtype if that is bytes, and otherwise in float32."""
        if self.dtype == "uint8":
            return np.clip(np.round(x), 0, 255).astype(np.uint8)
        return x.astype(np.float32)

    @property
    def _holds_pixels(self) -> bool:
        # Bytes that stay low, like the 0 to 16 of the digits, are on a scale of their own.
        return bool(self.encoding or (self.dtype == "uint8" and sum(self.scaling) >= 128))


def describe(dataset: Dataset) -> Description:
    x = dataset.x_train
    offset, scale = (part.tolist() for part in Scaling.fit(x))
    encoding = dict(dataset.encoding) if dataset.encoding else None
    kind = dataset.fingerprint(), x.shape[1:], x.dtype.name, dataset.classes
    return Description(*kind, offset, scale, encoding, dataset.vocabulary)
