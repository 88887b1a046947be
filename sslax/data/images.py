"""Finds image files and decodes them, the same way for training and for prediction."""

import contextlib
import os
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sslax.data.limits import check_size
from sslax.errors import InputError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif"),
    *(".tif", ".tiff", ".pbm", ".pgm", ".ppm"),
)
MAX_PIXELS = 80_000_000

# Whatever a file is called, no other decoder sees it: Pillow's for EPS runs a program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "AVIF", "TIFF", "PPM")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that an operating system or an editor leaves behind."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def list_images(source: Path) -> list[Path]:
    """A file itself, or the images at any depth in a folder, in order of their paths."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise InputError(f"{source} is neither a file nor a folder; check the path")
    found, seen = [], set()
    for folder, subfolders, names in os.walk(source, onerror=_refuse, followlinks=True):
        seen.add(Path(folder).resolve())  # A link may lead back to a folder above it.
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not is_hidden(name) and Path(folder, name).resolve() not in seen
        )
        found += [Path(folder, name) for name in names if not is_hidden(name)]
    for path in found:
        if path.suffix.lower() in (".heic", ".heif"):
            raise InputError(f"{path} is in HEIF, which sslax cannot decode; convert it to JPEG")
    return sorted(path for path in found if path.suffix.lower() in IMAGE_SUFFIXES)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed ({error.strerror})") from error


def image_size(path: Path) -> tuple[int, int]:
    """The width and height as stored, read without decoding."""
    with _opened(path) as image:
        return image.size


def open_image(path: Path, *, at_least: int | None = None) -> Image.Image:
    """Decodes an image upright, as 8-bit "RGB" or "L", with white behind any transparency.

    Args:
        at_least: Lets a JPEG be decoded faster at a fraction of its size, with sides no shorter.
    """
    with _opened(path) as stored:
        if at_least:
            stored.draft(None, (at_least, at_least))
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):
            return _eight_bit(image)
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert(mode)


def read_images(paths: Sequence[Path], shape: Sequence[int]) -> np.ndarray:
    """Decodes images in parallel to uint8 NHWC. Each is scaled to cover `shape`, then cropped."""
    height, width, channels = shape
    if channels not in (1, 3):
        raise InputError(f"the model takes {channels} channels, but an image gives 1 or 3")
    size = len(paths) * height * width * channels
    check_size(f"{len(paths):,} images of {width} × {height}", size, "use fewer or smaller ones")
    x = np.empty((len(paths), height, width, channels), np.uint8)

    def decode(index: int) -> None:
        image = open_image(paths[index], at_least=2 * max(height, width))
        image = ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC)
        x[index] = np.atleast_3d(np.asarray(image.convert("L" if channels == 1 else "RGB")))

    # Pillow releases the interpreter's lock. Eight images at the pixel limit still fit in memory.
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        list(pool.map(decode, range(len(paths))))
    return x


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels; shrink it")
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise InputError(
            f"{path} is not a readable image ({error}); replace or remove it"
        ) from error


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit image white."""
    values, white = np.asarray(image, np.float32), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values are not all between 0 and {white}")
    return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
