"""Datasets in NumPy's .npz format."""

import shutil
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sslax.data import annotations
from sslax.data.blocks import blocks
from sslax.data.cache import cached, writing_rows
from sslax.data.dataset import Dataset, from_arrays
from sslax.data.limits import LARGE_BYTES, check_room
from sslax.errors import InputError
from sslax.files import stamp

ARRAYS = ("x_train", "y_train", "x_test", "y_test", "classes")
SHORT = {name: f"{name}_train" for name in ("x", "y", "captions", "mask")}
DOMAINS = ("a_train", "b_train", "a_test", "b_test")


def read_arrays(path: Path, names: Sequence[str]) -> tuple[dict[str, np.ndarray], list[str]]:
    """The arrays with these names, in any letter case, and all names found. Never unpickles."""
    try:
        with zipfile.ZipFile(path) as archive:
            found = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            wanted = {
                name.lower(): member for name, member in found.items() if name.lower() in names
            }
            return {name: _read(path, archive, each) for name, each in wanted.items()}, list(found)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged or is not an .npz file ({error})") from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} must hold plain arrays of numbers or text ({error})") from error


def _read(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """A large array is mapped from a copy, which stays as it is if the user's file changes."""
    with archive.open(member) as stream:
        if member.file_size <= LARGE_BYTES:
            return np.lib.format.read_array(stream, allow_pickle=False)

        def copy(folder: Path) -> None:
            check_room(f"{member.filename} in {path}", member.file_size, folder)
            with (folder / "array.npy").open("wb") as file:
                shutil.copyfileobj(stream, file, 2**22)

        return cached((path.resolve(), member.filename), stamp(path), ["array"], copy)["array"]


def read_npz(path: Path) -> Dataset:
    """Reads a dataset."""
    arrays, found = read_arrays(path, (*ARRAYS, *annotations.NAMES, *SHORT, *DOMAINS))
    if "x_train" not in arrays:
        arrays = {SHORT.get(name, name): array for name, array in arrays.items()}
    if "x_train" not in arrays and arrays.keys() >= {"a_train", "b_train"}:
        arrays |= _join_domains(path, arrays)
    if "x_train" not in arrays:
        raise InputError(
            f"{path} has no array x_train, only {', '.join(found) or 'an empty archive'}; "
            "expected x_train and y_train (-1 = unlabeled), and optionally x_test, y_test, classes"
        )
    try:
        dataset = from_arrays(**{name: arrays[name] for name in ARRAYS if name in arrays})
        return annotations.annotate(dataset, arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _join_domains(path: Path, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Two sets of images, as the classes "a" and "b" of one."""
    shapes = {name: arrays[name].shape for name in DOMAINS if name in arrays}
    if len({shape[1:] for shape in shapes.values()}) > 1:
        raise InputError(f"{path} must hold images of one shape, not {shapes}")
    joined = {"classes": arrays.get("classes", np.array(["a", "b"]))}
    for part in ("train", "test"):
        sets = {y: arrays[f"{d}_{part}"] for y, d in enumerate("ab") if f"{d}_{part}" in arrays}
        if sets:
            joined[f"x_{part}"] = _joined(path, part, list(sets.values()))
            joined[f"y_{part}"] = np.repeat(list(sets), [len(x) for x in sets.values()])
    return joined


def _joined(path: Path, part: str, sets: list[np.ndarray]) -> np.ndarray:
    if sum(x.nbytes for x in sets) <= LARGE_BYTES:
        return np.concatenate(sets)

    def fill(folder: Path) -> None:
        shape = (sum(map(len, sets)), *sets[0].shape[1:])
        with writing_rows(folder / "x.npy", shape, np.result_type(*sets)) as write:
            for start, x in zip((0, len(sets[0])), sets, strict=False):
                for rows in blocks(x.shape):
                    write(start + rows.start, x[rows])

    return cached((path.resolve(), part), stamp(path), ["x"], fill)["x"]


def write_npz(path: Path, dataset: Dataset) -> None:
    """Writes what `read_npz` reads."""
    np.savez(path, **{name: getattr(dataset, name) for name in ARRAYS})
