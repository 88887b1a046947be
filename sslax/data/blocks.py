"""Passes over an array that may be larger than memory."""

import math
from collections.abc import Iterator

BLOCK_VALUES = 2**22


def blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Consecutive runs of rows, each of a few million values."""
    rows = max(BLOCK_VALUES // max(math.prod(shape[1:]), 1), 1)
    return (slice(start, start + rows) for start in range(0, shape[0], rows))
