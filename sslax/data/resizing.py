"""Changing the size of images that are already arrays."""

from pathlib import Path

import numpy as np
from PIL import Image

from sslax.data.cache import cached, writing_rows
from sslax.data.dataset import Dataset
from sslax.errors import InputError


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Stretches one image or mask to float32 of a new size, averaging where it shrinks."""
    planes = np.moveaxis(np.atleast_3d(image), 2, 0).astype(np.float32)
    resized = [
        Image.fromarray(p).resize((width, height), Image.Resampling.BILINEAR) for p in planes
    ]
    return np.dstack([np.asarray(plane) for plane in resized]).reshape(
        height, width, *image.shape[2:]
    )


def at_side(dataset: Dataset, side: int, source: str = "") -> Dataset:
    """A dataset with its images, and any true masks, stretched to squares of this side.

    The result is cached, in a place that `source` names.
    """
    x = dataset.x_train
    if x.ndim != 4:
        raise InputError(f"data.image_side needs images, but each example has shape {x.shape[1:]}")
    if x.shape[1:3] == (side, side):
        return dataset
    images = {"x_train": x, "x_test": dataset.x_test}
    masks = {name: rows for name, rows in dataset.annotations.items() if "mask" in name}

    def fill(folder: Path) -> None:
        for name, rows in (images | masks).items():
            shape = (len(rows), side, side, *rows.shape[3:])
            with writing_rows(folder / f"{name}.npy", shape, rows.dtype) as write:
                for row, image in enumerate(rows):
                    values = resize(image, side, side)
                    write(row, values if rows.dtype.kind == "f" else np.rint(values))

    resized = cached((source, x.shape, side), dataset.fingerprint(), [*images, *masks], fill)
    return dataset._replace(
        x_train=resized.pop("x_train"),
        x_test=resized.pop("x_test"),
        annotations={**dataset.annotations, **resized},
    )
