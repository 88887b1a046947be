"""A dataset from image files, which are decoded once."""

import statistics
from pathlib import Path

import numpy as np

from sslax.data.blocks import blocks
from sslax.data.cache import cached, writing_rows
from sslax.data.dataset import Dataset, from_arrays
from sslax.data.image_layouts import Layout
from sslax.data.images import image_size, read_images
from sslax.errors import InputError
from sslax.files import stamp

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
    paths, labels = zip(*train, *test, strict=True)
    y, cut = np.array(labels), len(train)

    def fill(folder: Path) -> None:
        chosen = side or _usual_side(paths[: cut : 1 + cut // 500])
        if not _decode(paths, folder / "x.npy", chosen, grey=True):
            _decode(paths, folder / "x.npy", chosen, grey=False)

    version = _DECODING_VERSION, cut, [(path.name, stamp(path)) for path in paths]
    x = cached(([folder.resolve() for folder in folders], side), version, ["x"], fill)["x"]
    return from_arrays(x[:cut], y[:cut], x[cut:], y[cut:], classes)


def _usual_side(paths: tuple[Path, ...]) -> int:
    sides = (min(image_size(path)) for path in paths)
    return min(statistics.median_low(sides), LARGEST_DEFAULT_SIDE)


def _decode(paths: tuple[Path, ...], target: Path, side: int, grey: bool) -> bool:
    """Writes the images, but with `grey` gives up at the first that has colour."""
    shape = (len(paths), side, side, 1 if grey else 3)
    with writing_rows(target, shape, np.uint8) as write:
        # The first image alone usually shows that a set has colour.
        for rows in [slice(0, 1), *blocks(shape)]:
            x = read_images(paths[rows], (side, side, 3))
            if grey and (x != x[..., :1]).any():
                return False
            write(rows.start, x[..., : shape[3]])
    return True
