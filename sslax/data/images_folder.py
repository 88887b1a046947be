"""A dataset from image files, which are decoded once."""

import contextlib
import hashlib
import statistics
from pathlib import Path

import numpy as np

from sslax.data.dataset import Dataset, from_arrays
from sslax.data.image_layouts import Layout
from sslax.data.images import image_size, read_images
from sslax.data.npz import read_npz, write_npz
from sslax.errors import InputError
from sslax.files import cache_dir, replacing

LARGEST_DEFAULT_SIDE = 64

_DECODING_VERSION = 1


def image_dataset(layout: Layout, side: int | None = None) -> Dataset:
    """Decodes images to uint8 squares, once: later calls read a cache.

    Args:
        side: By default the median of the images' shorter sides, up to 64.
    """
    if side is not None and side < 1:
        raise InputError(f"an image's side must be at least 1 pixel; got {side}")
    folders, train, test, classes = layout
    paths = [path for path, _ in train + test]
    # One file for each folder and size, so a folder that keeps changing does not fill the disk.
    place = cache_dir() / "images" / _digest(([folder.resolve() for folder in folders], side))
    stamps = [(path.name, label, _stamp(path)) for path, label in train + test]
    cached = place / f"{_digest((_DECODING_VERSION, classes, stamps))}.npz"
    with contextlib.suppress(InputError, FileNotFoundError):
        return read_npz(cached)

    if side is None:
        sides = [min(image_size(path)) for path, _ in train[:: 1 + len(train) // 500]]
        side = min(statistics.median_low(sides), LARGEST_DEFAULT_SIDE)
    x = read_images(paths, (side, side, 3))
    if all((image == image[..., :1]).all() for image in x):
        x = x[..., :1].copy()
    y, cut = np.array([label for _, label in train + test]), len(train)
    dataset = from_arrays(x[:cut], y[:cut], x[cut:], y[cut:], classes)
    place.mkdir(parents=True, exist_ok=True)
    for stale in place.glob("[!.]*.npz"):
        stale.unlink(missing_ok=True)
    with replacing(cached) as partial:
        write_npz(partial, dataset)
    return dataset


def _stamp(path: Path) -> tuple[int, int, int]:
    """Includes the status-change time, because copying a file can keep its modification time."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}); replace or remove it"
        ) from error
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
