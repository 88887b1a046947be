"""A model's masks and images for a user's files, each at the size of its file.

The model sees a file stretched to the training size, so that nothing is cropped away. Its
result is stretched back, and laid over the file's own detail.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sslax.data.images import open_image
from sslax.data.resizing import resize
from sslax.errors import InputError

FILES_AT_ONCE = 512


class Rendered(NamedTuple):
    """What a model made of a batch: masks, images from 0 to 255, or both.

    With both, the masks say where the images replace the input's detail.
    """

    masks: np.ndarray | None = None
    images: np.ndarray | None = None


def output_names(files: Sequence[Path], source: Path) -> list[Path]:
    """Each file's place under `source`, as a PNG. Where that clashes, the old suffix stays."""
    places = [path.relative_to(source) if source.is_dir() else Path(path.name) for path in files]
    for names in ([p.with_suffix(".png") for p in places], [Path(f"{p}.png") for p in places]):
        if len({str(name).casefold() for name in names}) == len(names):
            break
    return names


def render_files(
    files: Sequence[Path],
    targets: Sequence[Path],
    shape: tuple[int, ...],
    model: Callable[[np.ndarray], Rendered],
) -> None:
    """Writes a PNG for each file. `model` takes a batch of pixels, each of `shape`."""
    if shape[2] not in (1, 3):
        raise InputError(f"the model takes {shape[2]} channels, but an image gives 1 or 3")

    def pixels(path: Path, at_least: int | None = None) -> np.ndarray:
        image = open_image(path, at_least=at_least).convert("L" if shape[2] == 1 else "RGB")
        return np.atleast_3d(np.asarray(image))

    for start in range(0, len(files), FILES_AT_ONCE):
        batch = files[start : start + FILES_AT_ONCE]
        x = np.stack([resize(pixels(path, 4 * max(shape)), *shape[:2]) for path in batch])
        rendered = model(x)
        for row, (path, target) in enumerate(zip(batch, targets[start:], strict=False)):
            own = Rendered(*(part if part is None else part[row] for part in rendered))
            result = np.rint(enlarge(pixels(path), x[row], own)).clip(0, 255).astype(np.uint8)
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(result.squeeze(2) if result.shape[2] == 1 else result).save(
                target, "png"
            )


def enlarge(original: np.ndarray, small: np.ndarray, rendered: Rendered) -> np.ndarray:
    """One result at the original's size. `small` is what the model saw of the original."""
    size = original.shape[:2]
    mask = 0 if rendered.masks is None else resize(rendered.masks[..., None], *size)
    if rendered.images is None:
        return 255 * np.asarray(mask)
    return resize(rendered.images, *size) + (1 - mask) * (original - resize(small, *size))
