"""`pasted_digits`: a composite whose true masks are known.

Digits from scikit-learn (Alpaydin and Kaynak, UCI) are enlarged, painted plain or striped, and
pasted over tinted crops of its two sample photographs (danielbuechele and vultilion, CC BY 2.0).
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sslax.data.annotations import annotate
from sslax.data.cache import cached
from sslax.data.dataset import Dataset, from_arrays
from sslax.errors import InputError

SIDE = 32
ROWS = {"train": 6000, "test": 500}
TEXTURES = ("plain", "striped")
# A digit's paint is a pixel of the photographs, from among those nearest to one of these.
COLOURS = {
    "red": (170, 50, 35),
    "orange": (230, 140, 65),
    "green": (95, 110, 50),
    "teal": (0, 85, 85),
    "blue": (175, 205, 235),
    "grey": (135, 135, 130),
}
CAPTIONS = ("a {texture} {colour} digit", "this digit is {colour} and {texture}")
STRIPE_CONTRAST = 50
LEAST_CONTRAST = 70  # Between a digit's paint and the mean of the pixels that it covers.

_VERSION = 1  # Of the cached copy. Raise it with any change to the images.


class Composite(NamedTuple):
    image: np.ndarray
    mask: np.ndarray
    digit: int
    texture: str
    colour: str


def pasted_digits(digits: Callable[[], Dataset], label: str) -> Dataset:
    """The set, with each image's "digit", "texture" or "colour" as its class."""
    if label not in Composite._fields[2:]:
        raise InputError(f"pasted_digits has the labels digit, texture and colour, not {label!r}")
    fields = cached("pasted_digits", _VERSION, Composite._fields, lambda to: _build(digits(), to))
    train, test = (
        {name: rows[part] for name, rows in fields.items()}
        for part in (slice(ROWS["train"]), slice(ROWS["train"], None))
    )
    captions = [
        [caption.format(texture=texture, colour=colour) for caption in CAPTIONS]
        for texture, colour in zip(train["texture"], train["colour"], strict=True)
    ]
    dataset = from_arrays(train["image"], train[label], test["image"], test[label])
    masks = {"mask_train": train["mask"], "mask_test": test["mask"]}
    return annotate(dataset, masks | {"captions_train": np.array(captions)})


def _build(digits: Dataset, folder: Path) -> None:
    from sklearn.datasets import load_sample_images

    rng = np.random.RandomState(0)  # Its stream is frozen across NumPy's releases.
    photographs = [Image.fromarray(photograph) for photograph in load_sample_images().images]
    scenes = [np.asarray(each.reduce(factor)) for each in photographs for factor in (2, 3, 4, 6)]
    pixels = np.concatenate([scene.reshape(-1, 3) for scene in scenes[1::4]]).astype(int)
    paints = {
        name: pixels[np.square(pixels - colour).sum(1).argsort(kind="stable")[:500]]
        for name, colour in COLOURS.items()
    }
    made = [
        _compose(rng, x[row, ..., 0], y[row], scenes, paints)
        for (x, y), count in zip((digits[0:2], digits[2:4]), ROWS.values(), strict=True)
        for row in rng.randint(len(x), size=count)
    ]
    for name, values in zip(Composite._fields, zip(*made, strict=True), strict=True):
        np.save(folder / f"{name}.npy", values)


def _compose(
    rng: np.random.RandomState,
    ink: np.ndarray,
    digit: int,
    scenes: list[np.ndarray],
    paints: dict[str, np.ndarray],
) -> Composite:
    size = rng.randint(18, 29)
    top, left = rng.randint(SIDE - size + 1, size=2)
    mask = np.zeros((SIDE, SIDE), bool)
    enlarged = Image.fromarray(15 * ink).resize((size, size), Image.Resampling.BICUBIC)
    mask[top : top + size, left : left + size] = np.asarray(enlarged) > 90

    def pick_paint() -> tuple[str, np.ndarray]:
        colour = list(paints)[rng.randint(len(paints))]
        return colour, paints[colour][rng.randint(len(paints[colour]))] + rng.randint(-12, 13, 3)

    (colour, paint), texture = pick_paint(), TEXTURES[rng.randint(2)]
    while True:
        scene = scenes[rng.randint(len(scenes))]
        row, column = (rng.randint(side - SIDE + 1) for side in scene.shape[:2])
        crop = scene[row : row + SIDE, column : column + SIDE]
        # Tinted to the shade of some other digit, so that no colour gives a digit away.
        shade = pick_paint()[1] + STRIPE_CONTRAST * rng.choice([-1, 0, 0, 1])
        background = (crop + np.rint(shade - crop.mean((0, 1)))).clip(0, 255)
        if np.linalg.norm(background[mask].mean(0) - paint) >= LEAST_CONTRAST:
            break
    across = np.indices(mask.shape)[rng.randint(2), ..., None] + rng.randint(4)
    stripes = np.where(across % 4 < 2, 1, -1) * STRIPE_CONTRAST * (texture == "striped")
    image = np.where(mask[..., None], (paint + stripes).clip(0, 255), background)
    return Composite(image.astype(np.uint8), mask, digit, texture, colour)
