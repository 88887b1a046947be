"""Where sslax keeps its cache, and how it writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from sslax.errors import InputError


def cache_dir() -> Path:
    """The folder for decoded datasets and compiled programs: `$SSLAX_CACHE`, if it is set."""
    return Path(os.environ.get("SSLAX_CACHE") or platformdirs.user_cache_dir("sslax"))


def stamp(path: Path) -> tuple[int, int, int]:
    """What changes when a file does. A copy can keep its modification time, but not its ctime."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}); replace or remove it"
        ) from error
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def flush(path: Path) -> None:
    """Waits until a file is on the disk."""
    with path.open("r+b") as written:
        os.fsync(written.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` once it is complete."""
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yields a folder to fill, which becomes `path` once it is complete. `path` must be empty."""
    if path.exists() and (path.is_file() or any(path.glob("[!.]*"))):
        raise InputError(f"{path} is not empty; choose another folder")
    # A folder that exists may be a mount point or someone's working folder, so it must stay.
    path, stays = path.resolve(), path.exists()
    partial = (path if stays else path.parent) / f".partial-{os.getpid()}-{path.name}"
    partial.mkdir(parents=True)
    try:
        yield partial
        if stays:
            for child in list(partial.iterdir()):
                child.rename(path / child.name)
        else:
            partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
