"""How much of a user's data sslax takes into memory, and onto the disk."""

import shutil
from pathlib import Path

from sslax.errors import InputError

MAX_BYTES = 4 * 2**30
LARGE_BYTES = 2**28  # An array above this stays on disk, and is read as it is needed.
MAX_CACHED_BYTES = 2**40


def check_size(what: str, size: int, remedy: str) -> None:
    """Refuses a file or an array of `size` bytes before any time is spent on it."""
    if size > MAX_BYTES:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB of memory, above the limit of "
            f"{MAX_BYTES / 2**30:g} GiB; {remedy}"
        )


def check_room(what: str, size: int, folder: Path) -> None:
    """Refuses to start on a cache file that cannot be finished."""
    needs = f"{what} would take {size / 2**30:,.1f} GiB in the cache"
    if size > MAX_CACHED_BYTES:
        raise InputError(f"{needs}, above the limit of 1 TiB; use fewer or smaller examples")
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{needs}, and its disk has {free / 2**30:,.1f} GiB free; "
            "make room, or set SSLAX_CACHE to a folder on another disk"
        )
