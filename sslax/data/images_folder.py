"""A dataset from a folder: a subfolder per class, `unlabeled/` and an optional `test/`."""

import contextlib
import hashlib
import statistics
from pathlib import Path

import numpy as np

from sslax.data.dataset import UNLABELED, Dataset, from_arrays
from sslax.data.images import image_size, is_hidden, list_images, read_images
from sslax.data.npz import read_npz, write_npz
from sslax.errors import InputError
from sslax.files import cache_dir, replacing

LARGEST_DEFAULT_SIDE = 64

_UNLABELED_FOLDERS = ("unlabeled", "unlabelled")
_DECODING_VERSION = 1

Examples = list[tuple[Path, int]]


def image_dataset(folder: Path, side: int | None = None) -> Dataset:
    """Decodes a folder's images to uint8 squares, once: later calls read a cache.

    Args:
        side: By default the median of the images' shorter sides, up to 64.
    """
    if side is not None and side < 1:
        raise InputError(f"an image's side must be at least 1 pixel; got {side}")
    train, test, classes = image_files(folder)
    paths = [path for path, _ in train + test]
    # One file for each folder and size, so a folder that keeps changing does not fill the disk.
    place = cache_dir() / "images" / _digest((str(folder.resolve()), side))
    stamps = [(str(path.relative_to(folder)), _stamp(path)) for path in paths]
    cached = place / f"{_digest((_DECODING_VERSION, stamps))}.npz"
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


def image_files(folder: Path) -> tuple[Examples, Examples, tuple[str, ...]]:
    """The training and test files with their labels, in the dataset's order, and the classes."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path")
    labeled, held_out, unlabeled = {}, {}, []
    for name, images in _subfolders(folder).items():
        if name.lower() in _UNLABELED_FOLDERS:
            unlabeled += images
        elif name.lower() == "test":
            held_out = _subfolders(folder / name)
            if len(images) > sum(map(len, held_out.values())):
                raise InputError(
                    f"{folder / name} holds images outside any class folder; move each into a "
                    "subfolder named for its class, or into unlabeled/"
                )
        elif name.lower() == "train" and len(_subfolders(folder / name)) > 1:
            raise InputError(f"{folder / name} holds class folders; move them up into {folder}")
        else:
            labeled[name] = images
    classes = tuple(labeled)
    if len(classes) < 2:
        raise InputError(
            f"{folder} needs a subfolder of images for each of at least two classes, beside "
            f"unlabeled/ and test/; found {', '.join(classes) or 'none'}"
        )
    for name in classes:
        inside = {path.relative_to(folder / name).parts[0] for path in labeled[name]}
        if copies := sorted(inside & set(classes) - {name}):
            raise InputError(
                f"{folder / name} would be a class, but it holds a folder for the class "
                f"{copies[0]!r}; rename it to test, or move it out of {folder}"
            )
    if strangers := sorted(held_out.keys() - labeled.keys()):
        raise InputError(
            f"the test class {strangers[0]!r} has no training images; add some in "
            f"{folder / strangers[0]}, or correct the name"
        )

    def examples(groups: dict[str, list[Path]]) -> Examples:
        return [(path, i) for i, name in enumerate(classes) for path in groups.get(name, ())]

    return (
        examples(labeled) + [(path, UNLABELED) for path in unlabeled],
        examples(held_out),
        classes,
    )


def _subfolders(folder: Path) -> dict[str, list[Path]]:
    """The images in each subfolder that has any."""
    visible = (path for path in sorted(folder.iterdir()) if not is_hidden(path.name))
    return {
        path.name: images for path in visible if path.is_dir() and (images := list_images(path))
    }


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
