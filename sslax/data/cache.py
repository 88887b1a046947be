"""Decoded arrays, kept on disk as .npy files. Large ones are mapped, not read."""

import contextlib
import hashlib
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock
import numpy as np
from numpy.typing import DTypeLike

from sslax.data.limits import LARGE_BYTES, check_room
from sslax.files import cache_dir, flush, replacing_folder


def cached(
    source: object, version: object, names: Sequence[str], fill: Callable[[Path], None]
) -> dict[str, np.ndarray]:
    """The arrays that `fill` writes into a folder, as NAME.npy. It runs only if they are not whole.

    Args:
        source: Where they come from, in values with a stable `repr`.
        version: What the source holds now. Only one is kept, so that changes do not fill the disk.
        names: The arrays.
        fill: Writes them.
    """
    place = cache_dir() / "data" / _digest(source)
    folder = place / _digest(version)

    def read() -> dict[str, np.ndarray]:
        return {name: _open(folder / f"{name}.npy") for name in names}

    place.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(place.with_suffix(".lock")):
        with contextlib.suppress(FileNotFoundError, EOFError, ValueError):
            return read()
        for stale in place.iterdir():
            shutil.rmtree(stale, ignore_errors=True)  # A run that has one mapped keeps it.
        with replacing_folder(folder) as partial:
            fill(partial)
            for path in partial.iterdir():
                flush(path)
        return read()


@contextlib.contextmanager
def writing_rows(
    path: Path, shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[Callable[[int, np.ndarray], None]]:
    """Starts an .npy file, and yields a function that writes rows from a row number on.

    It does not write through a map, where a full disk would kill the process.
    """
    dtype = np.dtype(dtype)
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    check_room(f"{shape[0]:,} examples of shape {shape[1:]}", shape[0] * row_bytes, path.parent)
    with path.open("wb") as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()

        def write(row: int, values: np.ndarray) -> None:
            file.seek(start + row * row_bytes)
            file.write(values.astype(dtype, copy=False).tobytes())

        yield write


def _open(path: Path) -> np.ndarray:
    mapped = np.lib.format.open_memmap(path, "r")
    return np.asarray(mapped) if mapped.nbytes > LARGE_BYTES else np.array(mapped)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
