"""The affine map from a dataset's values to a network's inputs."""

from typing import NamedTuple, Self, TypeVar

import numpy as np
from jaxtyping import Array

from sslax.data.blocks import blocks

Stored = TypeVar("Stored", Array, np.ndarray)


class Scaling(NamedTuple):
    """A network sees `(x - offset) / scale`."""

    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        """Maps the range of images to [-1, 1], and standardises each column of a table."""
        if x.ndim == 2:
            offset = x.mean(0, np.float64)
            squares = sum(np.square(x[rows] - offset).sum(0) for rows in blocks(x.shape))
            scale = np.sqrt(squares / len(x))
            span = x.max(0).astype(np.float64) - x.min(0)
            # The floor keeps a column that is rarely nonzero from giving huge inputs.
            return cls(offset, np.where(span > 0, np.maximum(scale, span / 10), 1))
        low, high = float(x.min()), float(x.max())
        return cls(np.array((high + low) / 2), np.array((high - low) / 2 or 1.0))

    def pack(self, x: np.ndarray) -> np.ndarray:
        """What the device stores: bytes as they are, and anything else scaled to float32."""
        if x.dtype == np.uint8:
            return x
        packed = np.empty(x.shape, np.float32)
        for rows in blocks(x.shape):
            packed[rows] = (x[rows] - self.offset) / self.scale
        return packed

    def undo(self, inputs: np.ndarray) -> np.ndarray:
        """The dataset's values for a network's inputs."""
        return inputs * self.scale + self.offset

    def unpack(self, x: Stored) -> Stored:
        """The network's input, from what `pack` made."""
        if x.dtype != np.uint8:
            return x
        offset, scale = (np.array(part, np.float32, ndmin=x.ndim) for part in self)
        return (x.astype(np.float32) - offset) / scale
