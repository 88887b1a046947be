"""Datasets in NumPy's .npz format."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from sslax.data.dataset import Dataset, from_arrays
from sslax.errors import InputError


def read_npz(path: Path) -> Dataset:
    """Reads the arrays named as `Dataset`'s fields, in any letter case. Never unpickles."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            found = archive.files
            wanted = [name for name in found if name.lower() in Dataset._fields]
            arrays = {name.lower(): archive[name] for name in wanted}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged or is not an .npz file ({error})") from error
    except ValueError as error:
        raise InputError(f"{path} must hold plain arrays of numbers or text ({error})") from error
    if missing := [name for name in ("x_train", "y_train") if name not in arrays]:
        raise InputError(
            f"{path} has no array {missing[0]}, only {', '.join(found) or 'an empty archive'}; "
            "expected x_train and y_train (-1 = unlabeled), and optionally x_test, y_test, classes"
        )
    try:
        return from_arrays(**arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def write_npz(path: Path, dataset: Dataset) -> None:
    """Writes what `read_npz` reads."""
    np.savez(path, **dataset._asdict())
