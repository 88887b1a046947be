"""Carries features to float32 and to a few fixed shapes, on the host."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float
from scipy import sparse

Features: TypeAlias = np.ndarray | sparse.csr_array

# Squares of this many features this large still add up within float32.
_FARTHEST = 1e12


class Scaling(NamedTuple):
    """One shift per column and one scale for all of them, so distances keep their ratios.

    Calling it applies both without loss and returns float32, dense or sparse as given.

    Example:
        >>> import numpy as np
        >>> x = np.array([[1e12], [1e12 + 4]])
        >>> Scaling.fit(x)(x).ravel().tolist()
        [-1.0, 1.0]
    """

    offset: Float[np.ndarray, " features"]
    scale: float

    @classmethod
    def fit(cls, x: Features, *, center: bool = True) -> "Scaling":
        """Finds the scaling under which the columns' variances average 1.

        Args:
            x: Finite features.
            center: Whether to subtract column means. A sparse column is centred only if it
                holds no zero, since only such a column can hide its spread behind an offset.
        """
        rows, columns = x.shape
        # Working in units of the largest entry keeps squares of 1e±200 within float64.
        unit = 2.0 ** (np.frexp(max(abs(float(x.max())), abs(float(x.min()))))[1] - 1.0)
        if isinstance(x, np.ndarray):
            first = x[0].astype(np.float64) / unit
            total, squares = np.zeros(columns), 0.0
            for _, block in _shifted(x, first * unit, unit):
                total += block.sum(0)
                squares += np.einsum("ij,ij->", block, block)
            mean, centered = first + total / rows, np.full(columns, center)
            squares -= total @ total / rows
        else:
            values = x.data.astype(np.float64) / unit
            stored = np.bincount(x.indices, minlength=columns)
            mean = np.bincount(x.indices, values, columns) / rows
            centered = center & (stored == rows)
            squares = np.square(values - mean[x.indices]).sum() + (rows - stored) @ mean**2
        deviation = np.sqrt(max(squares, 0.0) / (rows * columns))
        return cls(np.where(centered, mean * unit, 0.0), float(deviation or 1.0) * unit)

    def __call__(self, x: Features) -> Features:
        if isinstance(x, np.ndarray):
            scaled = _aligned(x.shape)
            # float32 loses nothing if it holds the data, the offset and the scale.
            modest = 1e-15 < self.scale < 1e15 and np.abs(self.offset).max() < 1e15
            narrow = (
                modest
                and np.can_cast(x.dtype, np.float32)
                and (self.offset.astype(np.float32) == self.offset).all()
            )
            for rows, block in _shifted(
                x, self.offset, self.scale, np.float32 if narrow else np.float64
            ):
                np.clip(block, -_FARTHEST, _FARTHEST, out=scaled[rows])
            return scaled
        offsets = sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(self.offset[None])
        shifted = x - offsets
        shifted.data = np.clip(shifted.data / self.scale, -_FARTHEST, _FARTHEST)
        return shifted.astype(np.float32)


def _shifted(
    x: np.ndarray, offset: np.ndarray, scale: float, dtype: type = np.float64
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yields (x - offset) / scale in blocks that fit the cache."""
    step, offset = max(1, 2**16 // x.shape[1]), offset.astype(dtype)
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        block = np.subtract(x[rows], offset, dtype=dtype)
        with np.errstate(over="ignore"):
            block /= scale
        yield rows, block


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Empty float32 that starts on a 64-byte boundary, which JAX on a CPU uses without a copy."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


def as_features(x: Any) -> Features:
    """Returns a NumPy array or a canonical CSR array, and refuses what is not a finite table."""
    if sparse.issparse(x):
        x = sparse.csr_array(x)
        if not x.has_canonical_format:
            x = x.copy()
            x.sum_duplicates()
    else:
        x = np.asarray(x)
        if x.dtype.kind not in "biuf":
            x = x.astype(np.float64)
    if x.ndim != 2 or 0 in x.shape:
        raise ValueError(
            f"Features must have shape (rows, features), with at least one of each; got "
            f"{x.shape}. Flatten images with x.reshape(len(x), -1)."
        )
    if x.dtype.kind == "f" and not np.isfinite([x.min(), x.max()]).all():
        entries = sparse.coo_array(x if sparse.issparse(x) else ~np.isfinite(x))
        bad = np.flatnonzero(~np.isfinite(entries.data) | (not sparse.issparse(x)))
        raise ValueError(
            f"The features hold {len(bad)} NaN or infinite values, the first in row "
            f"{entries.row[bad[0]]}, column {entries.col[bad[0]]}. Fill them in, for example "
            "with sklearn.impute.SimpleImputer, or drop those rows."
        )
    return x


def bucket(count: int, smallest: int = 256) -> int:
    """Rounds a size up, so that similar sizes share one compiled program.

    Small sizes, whose arithmetic is cheaper than a compilation, go to a power of two. Those
    above 8,192 grow by at most an eighth.

    Example:
        >>> bucket(30), bucket(1500), bucket(70_000)
        (256, 2048, 73728)
    """
    power = 1 << (max(count, smallest) - 1).bit_length()
    step = power if power <= 8192 else power // 16
    return -(-max(count, 1) // step) * step


def pad_rows(array: np.ndarray, rows: int, fill: float = 0) -> Any:
    """Lengthens the first axis to `rows`."""
    widths = [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1)
    return np.pad(array, widths, constant_values=fill)
