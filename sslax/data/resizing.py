"""Changing the size of images that are already arrays."""

import numpy as np
from PIL import Image

from sslax.data.dataset import Dataset
from sslax.data.limits import MAX_ARRAY_BYTES, check_size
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


def at_side(dataset: Dataset, side: int) -> Dataset:
    """A dataset with its images, and any true masks, stretched to squares of this side."""
    x = dataset.x_train
    if x.ndim != 4:
        raise InputError(f"data.image_side needs images, but each example has shape {x.shape[1:]}")
    if x.shape[1:3] == (side, side):
        return dataset
    size = (len(x) + len(dataset.x_test)) * side**2 * x[0, 0, 0].nbytes
    check_size("the resized images", size, "lower data.image_side", MAX_ARRAY_BYTES)

    def each(images: np.ndarray) -> np.ndarray:
        resized = np.empty((len(images), side, side, *images.shape[3:]), images.dtype)
        for row, image in enumerate(images):
            values = resize(image, side, side)
            resized[row] = values if images.dtype.kind == "f" else np.rint(values)
        return resized

    masks = {name: each(rows) for name, rows in dataset.annotations.items() if "mask" in name}
    return dataset._replace(
        x_train=each(x), x_test=each(dataset.x_test), annotations={**dataset.annotations, **masks}
    )
