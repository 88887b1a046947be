"""A user's file or folder, as examples prepared exactly as a run's training data was."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sslax.data.description import Description
from sslax.data.images import list_images, read_images
from sslax.data.npz import read_arrays
from sslax.errors import InputError

ARRAYS = ("x", "x_test", "x_train")


class Queries(NamedTuple):
    """Examples, and the table, image files or array file that they came from."""

    x: np.ndarray
    source: Any


def read_queries(path: Path, data: Description) -> Queries:
    """Reads an .npz or .npy file, a table, an image or a folder of images."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_array(path):
        x = _array(path)
        alone = x.shape == data.shape or (*x.shape, 1) == data.shape
        return Queries(data.check(x[None] if alone else x), path)
    if data.encoding and data.encoding["kind"] == "table":
        from sslax.data.table import encode_table, read_table

        table = read_table(path, data.encoding["table"]["columns"][0]["name"])
        return Queries(encode_table(table, data.encoding["table"]), table)
    if len(data.shape) != 3:
        raise InputError(
            f"this run was trained on an array, so give an .npz or .npy file, not {path}"
        )
    files = image_queries(path)
    return Queries(data.from_pixels(read_images(files, data.shape)), files)


def is_array(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".npy")


def image_queries(path: Path) -> list[Path]:
    if not (files := list_images(path)):
        raise InputError(f"{path} holds no images")
    return files


def _array(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        try:
            return np.asarray(np.lib.format.open_memmap(path, "r"))
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} must hold a plain array of numbers ({error})") from error
    for name in (*ARRAYS, "arr_0"):
        arrays, found = read_arrays(path, [name])
        if name in arrays and arrays[name].size:
            return arrays[name]
    raise InputError(f"{path} has no array named {', '.join(ARRAYS)}; it has {', '.join(found)}")
