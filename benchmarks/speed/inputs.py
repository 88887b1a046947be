"""Synthetic inputs, on which no default was tuned."""

from typing import NamedTuple

import numpy as np

ROWS = {"small": 2_000, "large": 100_000}
COLUMNS = 64


class Inputs(NamedTuple):
    """Examples, labels with -1 for most rows, the true classes, and the size's name."""

    x: np.ndarray
    y: np.ndarray
    truth: np.ndarray
    size: str


def features(size: str, classes: int = 10) -> Inputs:
    """Overlapping clusters on a curved surface of 12 dimensions, with ten labels a class."""
    rng = np.random.default_rng(9)
    truth = np.arange(ROWS[size]) % classes
    latent = rng.normal(size=(classes, 12))[truth] + 0.8 * rng.normal(size=(len(truth), 12))
    x = np.tanh(latent @ rng.normal(size=(12, COLUMNS)) / 4)
    x += 0.1 * rng.standard_normal(x.shape, np.float32)
    return Inputs(x.astype(np.float32), _few(truth, classes), truth, size)


def images(size: str, shape: tuple[int, ...], classes: int) -> Inputs:
    """Noise: a network's time does not depend on what it sees."""
    truth = np.arange(ROWS[size]) % classes
    x = np.random.default_rng(9).integers(0, 256, (len(truth), *shape), np.uint8)
    return Inputs(x, _few(truth, classes), truth, size)


def _few(truth: np.ndarray, classes: int) -> np.ndarray:
    return np.where(np.arange(len(truth)) < 10 * classes, truth, -1)
